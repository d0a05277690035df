-- Clean-up for the running spec, or for the block whose `setup` is running.
local scope = {}

local stack = { {} }

function scope.enter()
  stack[#stack + 1] = {}
end

---Runs every clean-up, newest first, then raises the first failure.
function scope.leave()
  local cleanups, failure = table.remove(stack), nil
  for i = #cleanups, 1, -1 do
    local ok, err = pcall(cleanups[i])
    failure = failure or (not ok and err)
  end
  if failure then
    error(failure, 0)
  end
end

function scope.leave_all()
  while #stack > 0 do
    scope.leave()
  end
end

---@param cleanup fun()
function scope.defer(cleanup)
  table.insert(stack[#stack], cleanup)
end

---@param cleanup fun()
function scope.defer_to_exit(cleanup)
  table.insert(stack[1], cleanup)
end

return scope
