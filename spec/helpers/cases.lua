-- Specs that run at once, so that their waits overlap.
local busted = require "busted"
local klua = require "klua"

---Call it in a `describe`. Every case runs in a `setup`, and its spec only reports the outcome.
---@return fun(name: string, fn: function) case In place of `it`.
return function()
  local cases = {}
  busted.setup(function()
    klua.map(cases, function(case)
      case.ok, case.problem = pcall(case.run)
    end, { concurrency = #cases })
  end)
  return function(name, fn)
    local case = { run = fn }
    table.insert(cases, case)
    busted.it(name, function()
      if not case.ok then
        error(case.problem, 0)
      end
    end)
  end
end
