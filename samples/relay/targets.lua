-- The target clusters: a client for each, and watches on what was read from them.
local Targets = {}
Targets.__index = Targets

---Seconds after which a reader should look again: a watch that is starting cannot see a deletion.
Targets.RECHECK = 300

---`connect(name)` returns a client for the ClusterProfile of that name.
function Targets.new(connect)
  return setmetatable({ _connect = connect, _clients = {}, _followed = {} }, Targets)
end

function Targets:client(cluster)
  -- A short timeout keeps a cluster that is away from holding the workers.
  self._clients[cluster] = self._clients[cluster] or self._connect(cluster):with { timeout = 10 }
  return self._clients[cluster]
end

local function key_of(metadata)
  return metadata.namespace .. "/" .. metadata.name
end

local function follow(R, readers)
  for _, obj in R:watch { all_namespaces = true, metadata_only = true } do
    local key = key_of(obj.metadata)
    for reader, controller in pairs(readers[key] or {}) do
      controller:enqueue(reader)
    end
    readers[key] = nil
  end
end

local function keep_following(cluster, R, readers)
  while true do
    local _, err = pcall(follow, R, readers)
    if err.reason == "Cancelled" then
      return
    end
    io.stderr:write(("relay: %s: %s\n"):format(cluster, err))
    klua.sleep(30)
  end
end

---`R:find`, after which the next change of that object has `controller` reconcile `reader` again.
function Targets:find(cluster, R, metadata, controller, reader)
  local id, key = cluster .. " " .. tostring(R), key_of(metadata)
  if not self._followed[id] then
    local readers = {}
    local task = klua.spawn(keep_following, cluster, R, readers)
    self._followed[id] = { cluster = cluster, readers = readers, task = task }
  end
  local readers = self._followed[id].readers
  readers[key] = readers[key] or {}
  readers[key][key_of(reader.metadata)] = controller
  return R:find(key)
end

---Lets go of every cluster that none of these ClusterProfiles names.
function Targets:keep_only(profiles)
  local kept = {}
  for _, profile in ipairs(profiles) do
    kept[profile.metadata.name] = true
  end
  for id, followed in pairs(self._followed) do
    if not kept[followed.cluster] then
      followed.task:cancel()
      self._followed[id], self._clients[followed.cluster] = nil, nil
    end
  end
end

function Targets:__close()
  self:keep_only {}
end

return Targets
