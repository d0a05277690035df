-- Assertions that busted lacks.
local assert = require "luassert"
local klua = require "klua"
local private = require "spec.helpers.private"

local core = private "klua.native.core"

local expect = {}

expect.PATIENCE = 60

---@param reason string
---@param fn function
---@param text? string Plain text that the error must show.
---@return klua.Error
function expect.raises(reason, fn, text)
  local ok, err = pcall(fn)
  if ok then
    error(("expected %s, but nothing was raised"):format(reason), 2)
  elseif not core.is_failure(err) or err.reason ~= reason then
    error(("expected %s, got: %s"):format(reason, tostring(err)), 2)
  end
  if text then
    assert.matches(text, tostring(err), 1, true)
  end
  return err
end

---Calls `fn` until it returns a true value, which it returns. An error counts as "not yet".
---@generic T
---@param fn fun(): T
---@param seconds? number
---@return T
function expect.eventually(fn, seconds)
  local started_at = core.now()
  while true do
    local ok, result = pcall(fn)
    local elapsed = core.now() - started_at
    if ok and result then
      return result
    elseif elapsed > (seconds or expect.PATIENCE) then
      error(("still not so after %.0f s: %s"):format(elapsed, tostring(result)), 2)
    end
    klua.sleep(math.min(0.2, 0.005 + elapsed / 10))
  end
end

return expect
