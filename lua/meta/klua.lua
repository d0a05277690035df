---@meta klua
-- The public reference starts here; each file beside this one adds a topic.

---The module. A global in the command and the REPL; elsewhere `local klua = require "klua"`.
---@class klua
---@field version string The version of klua itself.
---@field null klua.Null Always written as null, and stands for one inside an array.
---@field log klua.log Lines for stderr, as text or JSON.
---@field json klua.json JSON that loses nothing.
klua = {}

---What every failing call raises. `tostring` and `..` give the script's line, the verb, the object
---and each cause.
---@class klua.Error
---@field reason string The server's reason, such as `NotFound`, or one of klua's own.
---@field message string What went wrong.
---@field code? integer The HTTP status, when a server answered.
---@field causes klua.Cause[] The server's details, such as each invalid field.
---@field context? string The kubeconfig context of the call.
---@field verb? string What was being done, such as `create`.
---@field object? string What it was done to, as `Kind namespace/name`.
---@field written? boolean True when the call had made its write, or some of them, before it failed.
---@field where? string The script's `file:line`.
---@field file? string From `R:edit`: where the edited text is kept.
---@field result? table From `klua.run` and `klua.http`: what `check = false` would have returned.
---@field index? integer From `klua.map`: the position of the item that failed.
---@field item? string From `klua.map`: that position, with the item's name.

---One detail of an error.
---@class klua.Cause
---@field reason? string Such as `FieldValueRequired`.
---@field message? string What is wrong.
---@field field? string The path of the field.

return klua
