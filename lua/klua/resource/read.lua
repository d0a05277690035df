-- R:get, R:find, R:list, R:each and R:is.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local native_resource = require "klua.native.resource"
local options = require "klua.base.options"
local pager = require "klua.native.pager"
local send = require "klua.resource.send"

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
  metadata_only = "boolean",
  managed_fields = "boolean",
  cached = "boolean",
})

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.ResourceRequest
local function get_request(R, ref, opts)
  local checked = options.check(opts, GET_OPTIONS)
  local request = address.of_ref(R, "get", ref, checked)
  request.metadata_only = checked.metadata_only
  request.accept = checked.metadata_only and PARTIAL:format "" or nil
  request.reply = checked.subresource and "either" or nil
  return request
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object
function read.get(R, ref, opts)
  return (send.request(get_request(R, ref, opts)))
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.GetOpts
---@return klua.Object?
function read.find(R, ref, opts)
  local request = get_request(R, ref, opts)
  local ok, result = pcall(send.request, request)
  if not ok and not send.is_absent(request, result) then
    error(result, 0)
  end
  return ok and result or nil
end

---@param R klua.Resource
---@param obj any
---@return boolean
function read.is(R, obj)
  native_resource.check(R)
  return type(obj) == "table" and obj.apiVersion == R.api_version and obj.kind == R.kind
end

---@param R klua.Resource
---@param opts table Checked options.
---@return klua.ListRequest
local function list_request(R, opts)
  local request = address.of_collection(R, "list", opts) --[[@as table]]
  request.page_size, request.cached = opts.page_size, opts.cached
  request.limit = not opts.where and opts.limit or nil
  request.metadata_only = opts.metadata_only
  request.accept = opts.metadata_only and read.METADATA_LIST or nil
  return request
end

---@param request klua.ListRequest
---@return klua.Pager
local function first_page(request)
  local pages = pager.start(request)
  local ok, err = pcall(pages.ready, pages)
  if not ok then
    pages:close()
    error(err, 0)
  end
  return pages
end

---@param pages klua.Pager
---@param opts table Checked options.
---@return fun(): klua.Object?
local function iterator(pages, opts)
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
    return obj
  end
end

---@param R klua.Resource
---@param opts? klua.ListOpts
---@return fun(): klua.Object?
---@return nil
---@return nil
---@return klua.Pager
function read.each(R, opts)
  local checked = options.check(opts, LIST_OPTIONS)
  local request = list_request(R, checked)
  -- The loop's body may take any time, so the timeout is for each page.
  request.deadline, request.page_timeout = nil, checked.timeout
  local pages = send.following_type(request, first_page)
  return iterator(pages, checked), nil, nil, pages
end

---@param request klua.ListRequest
---@param opts table Checked options.
---@return klua.Object[]
local function collect(request, opts)
  local objects = {}
  local pages <close> = send.following_type(request, first_page)
  for obj in iterator(pages, opts) do
    objects[#objects + 1] = obj
  end
  return objects
end

---@param R klua.Resource
---@param opts? klua.ListOpts
---@return klua.Object[]
function read.list(R, opts)
  local checked = options.check(opts, LIST_OPTIONS)
  local request = list_request(R, checked)
  local restarts = 0
  while true do
    ---@type boolean, any
    local ok, result = pcall(collect, request, checked)
    if ok then
      return setmetatable(result, { __jsontype = "array", __resource = R, __query = checked })
    elseif not errors.reason(result) or result.code ~= 410 or restarts == MOST_LIST_RESTARTS then
      error(result, 0)
    end
    restarts = restarts + 1
  end
end

return read
