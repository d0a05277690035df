---@meta

---A flag or an operand of a script. It may start with the name of its value, such as `"FILE"`.
---@class klua.Arg
---@field [1]? string
---@field help? string Its line in `--help`.
---@field default? string|number|boolean Also gives the type.
---@field type? "string"|"integer"|"number"|"duration"|"boolean" A duration such as `1h30m` gives seconds. A boolean flag takes no value.
---@field choices? (string|number)[] The values that are allowed.
---@field short? string For a flag: one letter.
---@field required? boolean For a flag.
---@field many? boolean For a flag: it may be repeated, and gives an array.

---First the description. Then the operands, each `"NAME"`, `"[NAME]"`, `"NAME..."`, `"[NAME...]"` or
---a `klua.Arg`. Each named member is a flag: a `klua.Arg`, a default that is a number or a boolean,
---or a name in capitals for a required value.
---@alias klua.ArgsSpec table<integer|string, klua.Arg|string|number|boolean>

---The script's operands and flags, by their names in lower case with underscores. It answers `--help`,
---and ends the script with status 2 for wrong usage. It also takes klua's own flags, such as `-n`,
---so call it before the first use of `kube`.
---@param spec klua.ArgsSpec
---@return table<string, any>
function klua.args(spec) end
