-- R:get, R:find, R:list, R:each and R:is.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local gate = require "klua.resource.gate"
local identity = require "klua.object.identity"
local json = require "klua.native.json"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local pager = require "klua.native.pager"
local send = require "klua.resource.send"
local values = require "klua.base.values"

local read = {}

local MOST_LIST_RESTARTS = 3
local PARTIAL = "application/json;as=PartialObjectMetadata%s;g=meta.k8s.io;v=v1,application/json"
local GET_OPTIONS = options.merge(address.OPTIONS, { metadata_only = "boolean" })

---The Accept header for a list of nothing but metadata.
read.METADATA_LIST = PARTIAL:format "List"

---The options that choose objects.
read.SELECT_OPTIONS = {
  namespace = "name",
  all_namespaces = "boolean",
  labels = "string|table",
  fields = "string|table",
  where = "function",
  timeout = "seconds",
}
local LIST_OPTIONS = options.merge(read.SELECT_OPTIONS, {
  limit = "count",
  page_size = "count",
  only = "table",
  metadata_only = "boolean",
  managed_fields = "boolean",
  cached = "boolean",
})

---Set by the command's -A.
read.covers_all_namespaces = false

---Whether -A decides where a list looks, because the script has not.
---@param client klua.Client
---@param checked table
---@return boolean
function read.is_widened(client, checked)
  return read.covers_all_namespaces
    and checked.all_namespaces == nil
    and not (checked.namespace or gate.given(client, "namespace"))
end

---As `options.check`, for a call that only reads the objects that it selects.
---@param client klua.Client
---@param opts any
---@param spec klua.OptionSpec
---@return table<string, any>
function read.check_selection(client, opts, spec)
  local checked = options.check(opts, spec)
  if read.is_widened(client, checked) then
    checked.all_namespaces = true
  end
  if checked.only then
    require("klua.object.only").resolve(checked)
  end
  return checked
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object
function read.get(R, ref, opts)
  local checked = options.check(opts, GET_OPTIONS)
  local message = {
    metadata_only = checked.metadata_only,
    accept = checked.metadata_only and PARTIAL:format "" or nil,
    reply = checked.subresource and "either" or nil,
  }
  local target = address.of_ref(R, "get", ref, checked)
  local obj = send.request(target, message)
  -- A reference means one object, and not a later one of its name.
  local uid = target.uid and identity.is_reference(ref) and values.dig(obj, "metadata", "uid")
  if uid and uid ~= target.uid then
    local problem = ("the object of that name has the uid %s, not %s"):format(uid, target.uid)
    error(address.failure(target, "NotFound", problem, 404))
  end
  return obj
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object?
function read.find(R, ref, opts)
  return (errors.catch(send.is_absent, read.get, R, ref, opts))
end

---@param R klua.Resource
---@param obj any
---@return boolean
function read.is(R, obj)
  native_resource.check(R)
  return type(obj) == "table" and obj.apiVersion == R.api_version and obj.kind == R.kind
end

---@param target klua.Address
---@param settings klua.PagerSettings
---@return klua.Pager
local function first_page(target, settings)
  local pages = pager.start(target, settings)
  errors.on_error(function()
    pages:close()
  end, pages.ready, pages)
  return pages
end

---@param target klua.Address
---@param settings klua.PagerSettings
---@return klua.Pager
local function open_served(target, settings)
  return (send.following_type(first_page, target, settings))
end

---@param target klua.Address
---@param opts table Checked options.
---@return klua.Pager
---@return klua.KeptFields? only Left to the caller, since `where` and a plan need whole objects.
local function open_pages(target, opts)
  local plan = gate.plan_of(target.client)
  local needs_whole = plan or opts.where
  local settings = {
    only = opts.only and not needs_whole and json.encode(opts.only) or nil,
    page_size = opts.page_size,
    page_timeout = opts.timeout,
    cached = opts.cached,
    limit = not opts.where and opts.limit or nil,
    metadata_only = opts.metadata_only,
    accept = opts.metadata_only and read.METADATA_LIST or nil,
  }
  local pages = plan and plan:pages(target, settings, open_served) or open_served(target, settings)
  return pages, needs_whole and opts.only
end

---@param pages klua.Pager
---@param opts table Checked options.
---@param only? klua.KeptFields
---@return fun(): klua.Object?
local function iterator(pages, opts, only)
  local where, left = opts.where, opts.limit or math.huge
  return function()
    local obj = left > 0 and pages:next() or nil
    while obj and where and not where(obj) do
      obj = pages:next()
    end
    left = left - 1
    if left <= 0 then
      pages:close()
    end
    return obj and only and require("klua.object.only").reduce(obj, only) or obj
  end
end

---@param R klua.Resource
---@param opts? klua.ListOpts
---@return fun(): klua.Object?
---@return nil
---@return nil
---@return klua.Pager
function read.each(R, opts)
  native_resource.check(R)
  local checked = read.check_selection(R.client, opts, LIST_OPTIONS)
  -- The loop's body may take any time, so the timeout is for each page.
  local target = address.with(address.of_collection(R, "list", checked), { deadline = false })
  local pages, only = open_pages(target, checked)
  return iterator(pages, checked, only), nil, nil, pages
end

---@param target klua.Address
---@param opts table Checked options.
---@return klua.Object[]
local function collect(target, opts)
  local objects = {}
  local pages <close>, only = open_pages(target, opts)
  for obj in iterator(pages, opts, only) do
    objects[#objects + 1] = obj
  end
  return objects
end

---@param R klua.Resource
---@param opts? klua.ListOpts
---@return klua.Object[]
function read.list(R, opts)
  native_resource.check(R)
  local checked = read.check_selection(R.client, opts, LIST_OPTIONS)
  local target, restarts = address.of_collection(R, "list", checked), 0
  local function may_start_over(err)
    restarts = restarts + 1
    return err.code == 410 and restarts <= MOST_LIST_RESTARTS
  end
  local objects
  repeat
    objects = errors.catch(may_start_over, collect, target, checked)
  until objects
  return setmetatable(objects, { __jsontype = "array", __resource = R, __query = checked })
end

return read
