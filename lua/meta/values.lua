---@meta

---@class klua
---@field time klua.time RFC 3339 times, as seconds since 1970.
---@field base64 klua.base64 The encoding of a Secret's `data`.

---Marks a table, or a new one, as an array, so that it is written as `[]` when empty.
---@generic T: table
---@param t? T
---@return T
function klua.array(t) end

---Marks a table, or a new one, as an object, so that it is written as `{}` when empty.
---@generic T: table
---@param t? T
---@return T
function klua.object(t) end

---Follows keys and array positions; nil as soon as a step is missing, null or not a table.
---@param value any
---@param ... string|integer
---@return any
function klua.dig(value, ...) end

---Every match of a path. One that starts with `.` or `{` is kubectl's JSONPath, and counts from 0;
---any other counts from 1, as `"spec.containers[1].image"`. Raises `Invalid` for a mistake in it.
---@param value any
---@param path string
---@return any[]
function klua.query(value, path) end

---A deep copy that keeps the shapes of empty tables, and nulls. Raises `Invalid` for a cycle.
---@generic T
---@param value T
---@return T
function klua.copy(value) end

---A copy without `status`, owner references, kubectl's last-applied annotation and the metadata that
---the server sets. Given a List or an array, it cleans each item.
---@generic T: table
---@param obj T
---@return T
function klua.clean(obj) end

---One entry of `status.conditions`.
---@class klua.Condition
---@field type string Such as `Ready`.
---@field status "True"|"False"|"Unknown" A string, so compare it.
---@field reason? string One word in CamelCase.
---@field message? string For people.
---@field lastTransitionTime? string When `status` last changed.
---@field observedGeneration? integer The `metadata.generation` that it speaks of.

---What `klua.set_condition` takes. Other fields are copied as they are.
---@class klua.NewCondition
---@field type string Such as `Ready`.
---@field status boolean|"True"|"False"|"Unknown" A boolean becomes its string.
---@field reason? string `Unspecified` by default.
---@field message? string Empty by default.
---@field lastTransitionTime? string Now, by default. Used only when the status changes.
---@field observedGeneration? integer|false The object's generation by default; false leaves it out.

---The object's condition of this type, or nil.
---@param obj? table
---@param type string
---@return klua.Condition?
function klua.condition(obj, type) end

---Adds or updates a condition in `obj`, and sends nothing. Raises `Invalid` for a bad type or status.
---@param obj table
---@param condition klua.NewCondition
---@return boolean changed
function klua.set_condition(obj, condition) end

---The value of a quantity: `"500Mi"` is 524288000 and `"250m"` is 0.25. A whole value is an exact
---integer, and a number is returned as it is. Raises `Invalid` for anything else.
---@param quantity string|number
---@return number
function klua.quantity(quantity) end

---The seconds of a duration such as `"1h30m"`. The units are `ns`, `us`, `ms`, `s`, `m`, `h`, `d` and
---`w`. A number is returned as it is. Raises `Invalid` for anything else.
---@param duration string|number
---@return number
function klua.duration(duration) end

---@class klua.TimeFormatOpts
---@field digits? integer Digits after the seconds, up to 6; none by default. A Lease needs 6.

---@class klua.time
local time = {}

---Seconds since 1970, with a fraction.
---@return number
function time.now() end

---The seconds since 1970 of an RFC 3339 time, which must have a zone. Raises `Invalid` otherwise.
---@param text string
---@return number
function time.parse(text) end

---An RFC 3339 time in UTC, such as `2030-01-31T12:00:00Z`.
---@param seconds number
---@param opts? klua.TimeFormatOpts
---@return string
function time.format(seconds, opts) end

---@class klua.base64
local base64 = {}

---Encodes any bytes, on one line and with padding.
---@param bytes string
---@return string
function base64.encode(bytes) end

---Line breaks are skipped. Raises `Invalid`, without quoting the text, when it is not base64.
---@param text string
---@return string
function base64.decode(text) end
