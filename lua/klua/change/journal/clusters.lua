-- Knowing a journal's clusters again, with no credentials in the journal.
local address = require "klua.resource.address"
local clients = require "klua.client"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local values = require "klua.base.values"

local clusters = {}

---@class klua.ClusterRecord
---@field cluster integer
---@field server string
---@field uid? string Of kube-system, which stays when the address changes.
---@field context? string
---@field kubeconfig? string If the script named one.

---@param client klua.Client
---@return string
local function server_of(client)
  return (client.server:gsub("//[^/]*@", "//"))
end

---@param client klua.Client
---@return string?
local function uid_of(client)
  local where = address.of_path(client, "get", "/api/v1/namespaces/kube-system", {})
  local namespace = errors.catch(function(err)
    return err.reason == "Forbidden" or err.reason == "NotFound"
  end, gate.send, where, {})
  return values.dig(namespace, "metadata", "uid")
end

---@param client klua.Client
---@param number integer
---@return klua.ClusterRecord
function clusters.describe(client, number)
  return {
    cluster = number,
    server = server_of(client),
    uid = uid_of(client),
    context = client.context,
    kubeconfig = gate.given(client, "kubeconfig"),
  }
end

---@param a klua.ClusterRecord
---@param b klua.ClusterRecord
---@return boolean
local function is_same(a, b)
  if a.uid and b.uid then
    return a.uid == b.uid
  end
  return a.server == b.server
end

---@param record klua.ClusterRecord
---@return string
local function name_of(record)
  return record.context and ("context %s (%s)"):format(record.context, record.server)
    or record.server
end

---@param record klua.ClusterRecord
---@return klua.Client
local function connect(record)
  local opts = { context = record.context, kubeconfig = record.kubeconfig }
  local client, err
  if record.context then
    client, err = errors.catch(errors.any, clients.connect, opts)
  end
  if not (client and is_same(record, clusters.describe(client, 0))) then
    local why = err and err.message
      or client and "that is another cluster now"
      or "it had no context"
    local format = "refused: the run also wrote to %s, which cannot be found: %s"
    errors.invalid(format, name_of(record), why)
  end
  return client --[[@as klua.Client]]
end

---A client for each. Raises unless `current` is of one of them, and all the others are found.
---@param records klua.ClusterRecord[]
---@param current klua.Client
---@return klua.Client[] clients By the records' numbers.
function clusters.find(records, current)
  local here, found, names = clusters.describe(current, 0), {}, {}
  for position, record in ipairs(records) do
    found[record.cluster], names[position] =
      is_same(record, here) and current or nil, name_of(record)
  end
  if next(found) == nil then
    local format = "refused: the journal is of another cluster, %s; this is %s"
    errors.invalid(format, table.concat(values.distinct(names), " and "), name_of(here))
  end
  for _, record in ipairs(records) do
    found[record.cluster] = found[record.cluster] or connect(record)
  end
  return found
end

return clusters
