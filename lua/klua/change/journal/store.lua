-- A journal's records: lines of JSON, in a file or in memory. docs/plans.md has the format.
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local task = require "klua.native.task"
local values = require "klua.base.values"

local store = {}

local VERSION = 1
local HEADER = ('{"journal":"klua","version":%d}\n'):format(VERSION)
local NUMBERED = { "cluster", "write", "with", "done", "failed", "undone" }
local BYTE_ORDER_MARK = "^\xEF\xBB\xBF"

---@class klua.JournalStore
---@field path? string Of its file.
---@field size integer In bytes.
---@field private _file? klua.OpenFile
---@field private _lines table<integer, string> Without a file: by the offset that each would have.
---@field private _first integer The place of the first record.
---@field private _synced integer
local Store = {}
Store.__index = Store

---With its newline. A last line without one was cut off, and does not count.
---@private
---@param place integer
---@return string?
function Store:_line(place)
  if not self._file then
    return self._lines[place]
  end
  local pieces = {}
  repeat
    local bytes = self._file:read(place) or ""
    local newline = bytes:find("\n", 1, true)
    if bytes == "" then
      return nil
    end
    table.insert(pieces, bytes:sub(1, newline))
    place = place + #bytes
  until newline
  return table.concat(pieces)
end

---Raises if there is no room. The next record then overwrites what was written of this one.
---@param record table
function Store:add(record)
  local line = json.encode(record) .. "\n"
  if self._file then
    self._file:write(line, self.size)
  else
    self._lines[self.size] = line
  end
  self.size = self.size + #line
end

---Returns once the records so far are on the disk.
function Store:sync()
  local needed = self.size
  if self._file then
    -- The other tasks that are about to write add their records, and one flush serves them all.
    task.sleep(0)
    if self._synced < needed then
      self._file:sync()
      self._synced = self.size
    end
  end
end

---@param place integer As `records` gave it.
---@return table
function Store:at(place)
  return json.decode(assert(self:_line(place)))
end

---@param record any
---@return boolean
local function is_record(record)
  local kinds = values.is_map(record)
      and values.filter(NUMBERED, function(name)
        return record[name] ~= nil
      end)
    or {}
  for _, name in ipairs(kinds) do
    if math.type(record[name]) ~= "integer" then
      return false
    end
  end
  if values.dig(record, "write") then
    return record.cluster
      and (record.what or values.dig(record, "object", "metadata", "name"))
      and true
  end
  return #kinds == 1 and not record.verb or values.dig(record, "remade") ~= nil
end

---@return fun(): integer?, table? iterator Gives each record's place, and the record.
function Store:records()
  local place, number = self._first, 1
  return function()
    local start, line = place, self:_line(place)
    while line and not line:find "%S" do
      start, number = start + #line, number + 1
      line = self:_line(start)
    end
    if not line then
      self.size = start
      return nil
    end
    place, number = start + #line, number + 1
    local record = errors.catch("Invalid", json.decode, line)
    if not is_record(record) then
      errors.invalid("%s:%d: the journal is damaged: this line is not a record", self.path, number)
    end
    return start, record
  end
end

function Store:close()
  if self._file then
    self._file:close()
  end
end

---@param file? klua.OpenFile
---@param path? string
---@param first integer
---@return klua.JournalStore
local function new(file, path, first)
  local self = { _file = file, path = path, _lines = {}, _first = first, size = first, _synced = 0 }
  return setmetatable(self, Store)
end

---@return klua.JournalStore
function store.in_memory()
  return new(nil, nil, 0)
end

---@param system table klua.native.sys, as the caller may use it.
---@param path string
---@return klua.JournalStore
function store.in_new_file(system, path)
  if system.stat(path) then
    errors.raise("AlreadyExists", "%s exists, and a journal never overwrites a file", path)
  end
  local file = system.open(path, "new")
  errors.on_error(function()
    system.remove(path)
  end, file.write, file, HEADER)
  return new(file, path, #HEADER)
end

---Read all of its `records` before you add one.
---@param system table
---@param path string
---@return klua.JournalStore
function store.in_old_file(system, path)
  local file = system.open(path, "old")
  local line = (file:read(0) or ""):match "^[^\n]*\n?"
  local header = errors.catch("Invalid", json.decode, (line:gsub(BYTE_ORDER_MARK, "")))
  if line:find "\0" then
    errors.invalid("%s is not UTF-8 text, as a journal is", path)
  elseif values.dig(header, "journal") ~= "klua" or not math.type(header.version) then
    errors.invalid("%s is not a journal of klua's, as --journal writes one", path)
  elseif header.version ~= VERSION then
    errors.invalid(
      "%s is a journal of version %s; this klua reads %d",
      path,
      header.version,
      VERSION
    )
  end
  return new(file, path, #line)
end

return store
