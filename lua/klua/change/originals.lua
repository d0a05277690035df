-- Reads objects just before they are written. A script that works through a collection gets them
-- from a list that runs a little ahead of it, which the server's cache answers for little.
local address = require "klua.resource.address"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local pager = require "klua.native.pager"
local send = require "klua.resource.send"

local READS_BEFORE_LISTING = 16
-- How many objects may be listed for each one that is asked for, and how many are held.
local LISTED_PER_READ, MOST_HELD = 8, 1000
local PAGE_SIZE = 250

---One type in one namespace.
---@class klua.ReadAhead
---@field key string
---@field asked integer
---@field listed integer
---@field held table<string, { object: klua.Object, text: string }>
---@field names string[] Of the held ones, in a ring.
---@field last string The name of the last that was listed.
---@field pages? klua.Pager|false False once the list has ended.

---@class klua.Originals
---@field private _send fun(target: klua.Address, message: klua.Message): any
---@field private _ahead? klua.ReadAhead
---@field private _is_lean? boolean
local Originals = {}
Originals.__index = Originals

---@param text string
---@param R klua.Resource
---@param is_lean? boolean
---@return { object: klua.Object, text: string }
local function read_item(text, R, is_lean)
  local obj = json.decode(text, "the list", is_lean)
  if not obj.kind then
    -- A list of built-in objects names their type only once.
    obj.apiVersion, obj.kind = R.api_version, R.kind
    local head = json.encode { apiVersion = obj.apiVersion, kind = obj.kind }
    text = head:sub(1, -2) .. "," .. text:sub(2)
  end
  return { object = obj, text = text }
end

---@param ahead klua.ReadAhead
---@param target klua.Address
---@param is_lean? boolean
local function advance(ahead, target, is_lean)
  if ahead.pages == nil then
    local collection = address.with(target, { name = false, deadline = false })
    ahead.pages = pager.start(collection, { page_size = PAGE_SIZE, may_lag = true, as_text = true })
  end
  -- The server lists by name.
  while ahead.pages and ahead.last < target.name and ahead.listed < ahead.asked * LISTED_PER_READ do
    local text = ahead.pages:next() --[[@as string?]]
    if not text then
      return
    end
    local item = read_item(text, target.resource, is_lean)
    local slot, name = ahead.listed % MOST_HELD + 1, item.object.metadata.name
    ahead.held[ahead.names[slot] or name] = nil
    ahead.held[name], ahead.names[slot], ahead.last, ahead.listed =
      item, name, name, ahead.listed + 1
  end
end

---The object as it is now; nil if there is none.
---@param target klua.Address Of the object, with `managed_fields`.
---@return klua.Object?
function Originals:fresh(target)
  return (errors.catch(send.is_absent, self._send, target, {}))
end

---The object as it was a moment ago, if a list has it. The caller has to compare its
---resourceVersion.
---@param target klua.Address
---@return klua.Object?
---@return string? text Its JSON.
function Originals:recent(target)
  local key = ("%s %s %s"):format(target.client.server, target.resource, target.namespace)
  if not self._ahead or self._ahead.key ~= key then
    self:close()
    self._ahead = { key = key, asked = 0, listed = 0, held = {}, names = {}, last = "" }
  end
  local ahead = self._ahead --[[@as klua.ReadAhead]]
  ahead.asked = ahead.asked + 1
  if
    ahead.asked > READS_BEFORE_LISTING
    and select(2, errors.catch(errors.any, advance, ahead, target, self._is_lean))
  then
    ahead.pages = false
  end
  local item = ahead.held[target.name] or {}
  ahead.held[target.name] = nil
  return item.object, item.text
end

function Originals:close()
  if self._ahead and self._ahead.pages then
    self._ahead.pages:close()
    self._ahead.pages = false
  end
end

---@param send_read fun(target: klua.Address, message: klua.Message): any
---@param is_lean? boolean `recent` has the managedFields only in its text.
---@return klua.Originals
return function(send_read, is_lean)
  return setmetatable({ _send = send_read, _is_lean = is_lean }, Originals)
end
