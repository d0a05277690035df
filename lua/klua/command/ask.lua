-- --ask: each write's diff, and a question on the terminal.
local address = require "klua.resource.address"
local cascade = require "klua.change.cascade"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local options = require "klua.base.options"
local plans = require "klua.change.plan"
local review = require "klua.change.review"
local secrets = require "klua.object.secrets"
local show_changes = require "klua.show.changes"
local task = require "klua.native.task"
local text = require "klua.base.text"
local values = require "klua.base.values"

local POLL_INTERVAL = 0.05
local REFUSAL = "not made: the answer was to quit"
local ANSWERS = { y = "yes", yes = "yes", a = "all", all = "all", q = "quit", quit = "quit" }

---@class klua.Asker
---@field allows_all? boolean
---@field private _quits integer
---@field private _cascade klua.Cascade
---@field private _terminal klua.OpenFile
---@field private _screen klua.Screen
---@field private _turns klua.Turns
local Asker = {}
Asker.__index = Asker

---Other tasks run meanwhile. The end of the input is a "quit".
---@private
---@param cluster? string
---@return string
function Asker:_read_answer(cluster)
  local where = cluster and " in " .. text.one_line(cluster) or ""
  local answer
  repeat
    self._terminal:write(("Make this change%s? [y]es, [a]ll, [q]uit: "):format(where))
    local line = self._terminal:read()
    while not line do
      task.sleep(POLL_INTERVAL)
      line = self._terminal:read()
    end
    answer = line == "" and "quit" or ANSWERS[line:lower():match "^%s*(.-)%s*$"]
    if not answer then
      self._terminal:write "There is no other answer: the script needs its write to go on.\n"
    end
  until answer
  return answer
end

---What is lost by the changes. What they add is left out, since it may be random, and so is the
---status of a deleted object, which may never rest.
---@param changes klua.Change[]
---@return string[]
local function losses_of(changes)
  local losses = {}
  for _, change in ipairs(changes) do
    if change.action == "deleted" then
      local content = json.encode(review.essence(change.object))
      values.append(losses, { change.name, change.object.metadata.uid .. content })
      values.append(losses, change.goes_along or {})
    elseif change.action == "changed" then
      local removed = table.concat(values.matches(change.diff, "\n%-[^\n]*"))
      values.append(losses, { change.name .. removed, change.takes_along })
    end
  end
  return losses
end

---The values that Secrets lose, which the changes have masked.
---@param world klua.World
---@return string[]
local function masked_losses_of(world)
  local losses = {}
  for _, entry in ipairs(world:all()) do
    local before, after = world.decode(entry.start), world.decode(entry.now)
    for key, value in pairs(before and secrets.is_secret(before) and before.data or {}) do
      if values.dig(after, "data", key) ~= value then
        table.insert(losses, ("%s %s %s"):format(assert(before).metadata.uid, key, value))
      end
    end
  end
  return losses
end

---Gives the changes, and a text for each thing that they lose.
---@alias klua.Foresee fun(): klua.Change[], string[]

---Raises what the server would answer.
---@private
---@param write klua.Write
---@return klua.Change[]
---@return string[] losses
function Asker:_foresee(write)
  local plan <close> = plans.new(nil, self._cascade)
  local patient =
    options.merge(write, { target = address.with(write.target, { deadline = false }) })
  local _, unforeseeable = errors.catch("ReadOnly", plan.write, plan, patient)
  if unforeseeable then
    plan:add_request(review.name_of_request(write.target))
  end
  local changes = plan:changes()
  return changes, values.append(losses_of(changes), masked_losses_of(plan.world))
end

---Asks again if, by the time of a yes, the write would take something else than was shown.
---@private
---@param foresee klua.Foresee
---@return string? answer Nil if the write changes nothing.
function Asker:_ask(foresee)
  local function is_effective(change)
    return change.action ~= "unchanged"
  end
  local changes, losses = foresee()
  while values.filter(changes, is_effective)[1] do
    self._terminal:write(show_changes.grouped(changes, self._screen, true):match "^(.*\n)")
    local answer, shown = self:_read_answer(changes[1].cluster), values.set(losses)
    if answer ~= "yes" then
      return answer
    end
    changes, losses = foresee()
    local unseen = values.filter(losses, function(loss)
      return not shown[loss]
    end)
    if not unseen[1] then
      return answer
    end
    self._terminal:write "The cluster has changed since that was shown.\n"
  end
end

---A "quit" is also for those that wait their turn. Later ones may be the script's clean-up.
---@private
---@param foresee klua.Foresee
---@return boolean
function Asker:_allows(foresee)
  local quits = self._quits
  local _ <close> = self._turns:take()
  if not self.allows_all and self._quits == quits then
    local answer = self:_ask(foresee)
    self.allows_all = self.allows_all or answer == "all"
    self._quits = self._quits + (answer == "quit" and 1 or 0)
  end
  return self._quits == quits
end

---For a call to a program or another server.
---@param what string
function Asker:confirm(what)
  local function foresee()
    return { review.of_request(what) }, {}
  end
  if not self:_allows(foresee) then
    errors.raise("Cancelled", "%s: %s", what, REFUSAL)
  end
end

---@param write klua.Write
---@param proceed klua.Proceed
---@return any reply
---@return integer code
function Asker:observe(write, proceed)
  local target, started = write.target, core.now()
  if self.allows_all or write.asker == "klua" or target.client.dry_run or write.action.dry_run then
    return proceed(write)
  end
  local function foresee()
    return self:_foresee(write)
  end
  if not self:_allows(foresee) then
    error(address.failure(target, "Cancelled", REFUSAL))
  end
  -- The time that a person takes does not count.
  local deadline = target.deadline and target.deadline + core.now() - started
  return proceed(options.merge(write, { target = address.with(target, { deadline = deadline }) }))
end

---@param terminal klua.OpenFile
---@param screen klua.Screen
---@return klua.Asker
return function(terminal, screen)
  return setmetatable({
    _terminal = terminal,
    _screen = screen,
    _turns = task.turns(),
    _quits = 0,
    _cascade = cascade.new(),
  }, Asker)
end
