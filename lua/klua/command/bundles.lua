-- klua bundles
local arguments = require "klua.command.arguments"
local clients = require "klua.client"
local core = require "klua.native.core"
local show = require "klua.show"

local USAGE = [[
usage: klua bundles [-n NAMESPACE | -A] [-o FORMAT]

Lists the bundles that were applied with a name.

  -A, --all-namespaces  of every namespace
  -o, --output FORMAT   table (the default), yaml or json
]]

local FORMATS = { table = true, yaml = true, json = true }

---@param given table<string, string[]>
---@return string? problem
local function check(given)
  local format = given.output[#given.output] or "table"
  if given.paths[1] then
    return ("bundles takes no '%s'"):format(given.paths[1])
  elseif not FORMATS[format] then
    return ("--output is table, yaml or json, not '%s'"):format(format)
  end
end

---@param given table<string, string[]>
---@return integer status
local function run(given)
  local client, format = clients.connect(), given.output[#given.output] or "table"
  local found = client:bundles { all_namespaces = given.everywhere[1] ~= nil }
  if format ~= "table" then
    show.show(found, { format = format })
  elseif found[1] then
    for _, bundle in ipairs(found) do
      bundle.kinds = table.concat(bundle.kinds, ",") --[[@as any]]
    end
    show.show(found, { columns = { "namespace", "name", "created", "kinds" } })
  else
    core.notice(given.everywhere[1] and "no bundles" or "no bundles in " .. client.namespace)
  end
  return 0
end

return {
  main = arguments.main({
    usage = USAGE,
    flags = { ["-o"] = "output", ["--output"] = "output" },
    switches = { ["-A"] = "everywhere", ["--all-namespaces"] = "everywhere" },
    check = check,
  }, run),
}
