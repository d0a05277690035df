-- Keys that wait their turn: each at most once, earliest first. A binary heap.
local queue = {}

---@class klua.QueueItem
---@field key string
---@field due number
---@field order integer Keeps keys that are due together in the order of their arrival.
---@field position integer

---@class klua.Queue
---@field private _heap klua.QueueItem[]
---@field private _items table<string, klua.QueueItem?>
---@field private _added integer
local Queue = {}
Queue.__index = Queue

---@param a klua.QueueItem
---@param b klua.QueueItem
---@return boolean
local function precedes(a, b)
  return a.due < b.due or (a.due == b.due and a.order < b.order)
end

---@param heap klua.QueueItem[]
---@param a klua.QueueItem
---@param b klua.QueueItem
local function swap(heap, a, b)
  a.position, b.position = b.position, a.position
  heap[a.position], heap[b.position] = a, b
end

---@param heap klua.QueueItem[]
---@param item klua.QueueItem
local function settle(heap, item)
  while item.position > 1 and precedes(item, heap[item.position // 2]) do
    swap(heap, item, heap[item.position // 2])
  end
  while true do
    local left, right = heap[2 * item.position], heap[2 * item.position + 1]
    local child = right and precedes(right, left) and right or left
    if not (child and precedes(child, item)) then
      return
    end
    swap(heap, item, child)
  end
end

---A key that already waits keeps the earlier of its two times.
---@param key string
---@param due number
function Queue:add(key, due)
  local item = self._items[key]
  if not item then
    self._added = self._added + 1
    item = { key = key, due = due, order = self._added, position = #self._heap + 1 }
    self._items[key], self._heap[item.position] = item, item
  end
  item.due = math.min(item.due, due)
  settle(self._heap, item)
end

---@param key string
---@return number? due
function Queue:remove(key)
  local heap, item = self._heap, self._items[key]
  if not item then
    return nil
  end
  local last = heap[#heap]
  swap(heap, item, last)
  self._items[key], heap[#heap] = nil, nil
  if last ~= item then
    settle(heap, last)
  end
  return item.due
end

---@return string? key
---@return number due Infinite when the queue is empty.
function Queue:first()
  local item = self._heap[1]
  return item and item.key, item and item.due or math.huge
end

---@param now number
---@return integer
function Queue:count_due(now)
  local count = 0
  for _, item in ipairs(self._heap) do
    count = count + (item.due <= now and 1 or 0)
  end
  return count
end

---@return klua.Queue
function queue.new()
  return setmetatable({ _heap = {}, _items = {}, _added = 0 }, Queue)
end

return queue
