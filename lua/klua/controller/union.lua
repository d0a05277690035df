-- The caches of one type in several namespaces, as one.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local options = require "klua.base.options"
local private = require "klua.base.private"
local values = require "klua.base.values"

local union = {}

---@class klua.UnionState
---@field resource klua.Resource
---@field caches table<string, klua.Cache> By namespace.

local Union = {}
local new, state_of = private.class("klua.Cache", Union)

---@param state klua.UnionState
---@param namespace string
---@return klua.Cache
local function cache_for(state, namespace)
  if not state.caches[namespace] then
    local held = table.concat(values.sorted_keys(state.caches), "', '")
    errors.invalid("the cache holds only the namespaces '%s', not '%s'", held, namespace)
  end
  return state.caches[namespace]
end

---@param ref klua.Ref
---@param opts? { namespace?: string }
---@return klua.Object?
function Union:get(ref, opts)
  local state, checked = state_of(self), options.check(opts, { namespace = "name" })
  local target = address.of_ref(state.resource, "look up", ref, checked)
  return cache_for(state, target.namespace):get(ref, opts)
end

---@param opts? klua.CacheListOpts
---@return klua.Object[]
function Union:list(opts)
  local state = state_of(self)
  if type(opts) == "table" and opts.namespace then
    return cache_for(state, opts.namespace):list(opts)
  end
  local found = {}
  for _, namespace in ipairs(values.sorted_keys(state.caches)) do
    values.append(found, state.caches[namespace]:list(opts))
  end
  local query = { all_namespaces = true }
  return setmetatable(found, { __jsontype = "array", __resource = state.resource, __query = query })
end

function Union:close()
  for _, cache in pairs(state_of(self).caches) do
    cache:close()
  end
end

---@param R klua.Resource
---@param caches table<string, klua.Cache> More may be added later.
---@return klua.Cache
function union.new(R, caches)
  return new { resource = R, caches = caches }
end

return union
