-- What a script does outside the cluster passes here: klua.run, and klua.http unless it only reads.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local sys = require "klua.native.sys"
local task = require "klua.native.task"
local text = require "klua.base.text"

local guard = {}

---The kind of the option `dry_run`.
guard.CHOICES = { "run", "skip" }

---@class klua.OutsideCall
---@field kind "run"|"http"
---@field name string Such as "run helm upgrade web …". It leaves out what may be a credential.
---@field dry_run? "run"|"skip" As the script gave it: the call is harmless, or can be left out.

---@param name string Of what a dry run leaves out.
function guard.note_skipped(name)
  core.notice("skipped in the dry run: " .. text.one_line(name))
end

---@param call klua.OutsideCall
---@param is_skipped boolean
local function note_if_skipped(call, is_skipped)
  if is_skipped then
    guard.note_skipped(call.name)
  end
end

---Hears of each call that changes something, before it is made or skipped. It may wait, or raise.
local listener = note_if_skipped

---In place of the notice that a dry run gives. Nil restores that.
---@param fn? fun(call: klua.OutsideCall, is_skipped: boolean)
function guard.listen(fn)
  listener = fn or note_if_skipped
end

---Makes the call, skips it, or raises ReadOnly.
---@param call klua.OutsideCall
---@param make fun(): table
---@return table? result Nil when it was skipped.
function guard.pass(call, make)
  local is_dry_run, is_read_only = sys.guards()
  if call.dry_run == "run" then
    return make()
  elseif not (is_dry_run or is_read_only) then
    listener(call, false)
    if task.is_fenced_off() then
      errors.raise("Failed", "%s: not made, as this replica no longer holds the Lease", call.name)
    end
    return make()
  elseif not is_dry_run then
    local format =
      '%s: refused: the script is read-only; give dry_run = "run" if this changes nothing'
    errors.raise("ReadOnly", format, call.name)
  elseif call.dry_run ~= "skip" then
    local format = '%s: refused in a dry run; give dry_run = "run" if this changes nothing, '
      .. 'or dry_run = "skip" to leave it out'
    errors.raise("ReadOnly", format, call.name)
  end
  listener(call, true)
end

return guard
