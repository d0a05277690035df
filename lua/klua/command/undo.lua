-- klua undo
local History = require "klua.change.journal.history"
local arguments = require "klua.command.arguments"
local clients = require "klua.client"
local clusters = require "klua.change.journal.clusters"
local core = require "klua.native.core"
local gate = require "klua.resource.gate"
local review = require "klua.change.review"
local show = require "klua.show"
local stores = require "klua.change.journal.store"
local sys = require "klua.native.sys"
local undo = require "klua.change.journal.undo"
local values = require "klua.base.values"

local USAGE = [[
usage: klua undo [--force] [--plan] FILE

Takes back the writes that --journal has recorded in FILE, newest first. It can be repeated.
The exit status is 1 if anything is left.

  --force   also restore what others have written since
  --plan    only show what it would do
]]

---@param given table<string, string[]>
---@return integer
local function run(given)
  local store, client = stores.in_old_file(sys, given.paths[1]), clients.connect()
  local history = History.read(store, client.dry_run)
  local found = history.clusters[1] and clusters.find(history.clusters, client) or {}
  local changes = undo(history, found, given.force[1] ~= nil)
  local left = values.filter(changes, function(change)
    return change.left
  end)
  local plan = gate.plan_of(client) --[[@as klua.Plan?]]
  if plan then
    plan:add_remarks(changes)
  else
    show.show(changes)
  end
  if review.force_may_help(changes) and not given.force[1] then
    core.notice "--force also takes back what others have written since, where the server allows it"
  end
  return left[1] and 1 or 0
end

return {
  main = arguments.main({
    usage = USAGE,
    flags = {},
    switches = { ["--force"] = "force" },
    check = function(given)
      return #given.paths ~= 1 and "expected one journal" or nil
    end,
  }, run),
}
