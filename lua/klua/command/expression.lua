-- klua -p
local entry = require "klua.command.repl.entry"
local errors = require "klua.base.errors"
local global_kube = require "klua.client.global"
local read = require "klua.resource.read"
local show = require "klua.show"

local M = {}

---@param globals table
---@param source string
---@param format? string
---@param all_namespaces boolean
---@param ... string The expression's arguments.
function M.print(globals, source, format, all_namespaces, ...)
  local run, problem = entry.load(source, globals, "-p")
  if not run then
    error(require("klua.command.repl.habits").answer(source, function() end) or problem, 0)
  end
  -- With -i, the prompt is back in the namespace that it shows.
  read.covers_all_namespaces = all_namespaces
  local _ <close> = errors.finally(function()
    read.covers_all_namespaces = false
  end)
  local results = table.pack(run(...))
  if type(results[1]) == "function" and results[4] then
    errors.invalid "the value is an iterator: print a list, or loop over it with -e"
  end
  -- Such as the errors of a klua.map that has none.
  while type(results[1]) == "table" and results[results.n] == nil do
    results.n = results.n - 1
  end
  local opts = {
    format = format,
    as_list = format ~= nil,
    may_be_applied = true,
    client = global_kube.in_use(),
  }
  show.print(opts, table.unpack(results, 1, results.n))
end

return M
