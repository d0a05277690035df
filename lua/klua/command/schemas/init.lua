-- klua schemas
local arguments = require "klua.command.arguments"
local core = require "klua.native.core"
local discovery = require "klua.client.discovery"
local errors = require "klua.base.errors"
local resource_schema = require "klua.resource.schema"
local saved = require "klua.command.schemas.saved"
local served = require "klua.command.served"
local text = require "klua.base.text"
local values = require "klua.base.values"

local M = {}

local USAGE = [[
usage: klua schemas -o DIR

Saves the schema of every kind that the cluster serves, for `klua validate --schemas DIR`. With
--local, those are the built-in kinds of a private cluster.

  -o DIR  the folder to write schemas.json in; what an earlier run saved there is replaced
]]

---@param given table<string, string[]>
---@return string? problem
local function check(given)
  if given.paths[1] then
    return ("unexpected argument '%s'; the folder goes after -o"):format(given.paths[1])
  elseif #given.output ~= 1 then
    return "schemas needs one folder to write: -o DIR"
  end
end

---@param client klua.Client
---@return klua.PublishedType[]
---@return string[] unavailable The group versions that could not be listed.
local function published_types(client)
  local types, unavailable = {}, {}
  for _, at in ipairs(served.versions(client)) do
    local resources = served.resources(client, at)
    if not resources then
      table.insert(unavailable, at.api_version)
    end
    for _, resource in ipairs(resources or {}) do
      local R =
        discovery.find(client, { group = at.group, version = at.version, plural = resource.name })
      if R then
        table.insert(types, resource_schema.published(R, "save the schema of"))
      end
    end
  end
  return types, unavailable
end

---@param given table<string, string[]>
---@return integer status
local function run(given)
  local folder, client = given.output[1], require("klua.client").connect()
  local version = client:version().gitVersion
  local types, unavailable = published_types(client)
  local count, missing = 0, values.append({}, unavailable)
  for _, described in ipairs(types) do
    if described.schema then
      count = count + 1
    else
      table.insert(missing, described.api_version .. "/" .. described.kind)
    end
  end
  if count == 0 then
    errors.raise("Failed", "the server publishes no schema, or does not let us read any")
  end
  saved.write(folder, version, types, unavailable)
  if missing[1] then
    core.warn(
      "validate will skip these, as the server gives no schema: " .. table.concat(missing, ", ")
    )
  end
  core.notice(
    ("saved %s of Kubernetes %s to %s"):format(text.count(count, "schema"), version, folder)
  )
  return 0
end

M.main = arguments.main({ usage = USAGE, flags = { ["-o"] = "output" }, check = check }, run)

return M
