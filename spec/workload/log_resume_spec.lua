-- Following a log, against a model of a node that does on demand what a real one rarely does.
local Random = require "spec.helpers.random"
local helpers = require "spec.helpers"
local klua = require "klua"
local scripted = require "spec.helpers.scripted_api"

---What the node does for each request that follows. The run ends after the last.
---@class spec.Scene
---@field written integer How many lines the log has by now.
---@field bytes? number The part of the reply that gets through. Default 1.
---@field ending? "close"|"reset"|"error" Default: the reply ends in order.
---@field rotated? integer How many lines the log has lost.
---@field next_run? boolean The container restarts after this request.
---@field deleted? boolean The pod goes after this request.

---@param log string[] Lines with their timestamps, in UTC.
---@param scenes spec.Scene[]
---@param is_blind? boolean The pod may not be read.
local function serve(log, scenes, is_blind)
  local function handler(request, reply, state)
    local query, last = request.query, scenes[#scenes]
    state.follows = state.follows or 0
    if query.follow then
      state.follows = state.follows + 1
    end
    local is_over = state.follows > #scenes or (state.follows == #scenes and state.has_looked)
    local scene = scenes[math.max(state.follows, 1)] or { written = #log, rotated = last.rotated }
    local is_pod = not request.path:find "/log$"
    if is_pod and is_blind then
      return 403, { kind = "Status", code = 403, reason = "Forbidden" }
    elseif is_over and last.deleted then
      return 404, { kind = "Status", code = 404, reason = "NotFound", details = { name = "web" } }
    elseif is_pod then
      state.has_looked = state.follows == #scenes
      local restarts = is_over and last.next_run and 1 or 0
      local phase = is_over and restarts == 0 and "terminated" or "running"
      local status = { name = "app", restartCount = restarts, state = { [phase] = { a = 1 } } }
      return 200, { metadata = { uid = "1" }, status = { containerStatuses = { status } } }
    elseif query.previous and not (is_over and last.next_run) then
      return 400, { kind = "Status", code = 400, reason = "BadRequest" }
    elseif is_over and last.next_run and not query.previous then
      return 200, "2030-01-01T00:00:00.000000000Z of the next run\n"
    elseif query.follow and scene.ending == "error" then
      return 500, "the node is away"
    end

    local written, lines = is_over and #log or scene.written, {}
    if state.follows == 0 then
      written = scenes.at_first
    end
    local first = query.tailLines and written - query.tailLines or scene.rotated or 0
    for position = math.max(first, 0) + 1, written do
      if log[position]:sub(1, 19) >= (query.sinceTime or ""):sub(1, 19) then
        table.insert(lines, log[position] .. "\n")
      end
    end
    local body = table.concat(lines)
    reply:start()
    reply:chunk(body:sub(1, query.follow and math.floor(#body * (scene.bytes or 1)) or #body))
    return query.follow and scene.ending and reply[scene.ending](reply) or nil
  end
  local _, _, server = scripted.config_maps(handler)
  return server
end

local function follow(server, opts, lines)
  local all = helpers.private("klua.base.options").merge({ container = "app", follow = true }, opts)
  lines = lines or {}
  for line in klua.connect({ server = server.url }):logs("web", all) do
    table.insert(lines, line)
  end
  return lines
end

---Runs of equal timestamps and of equal lines, and some timestamps that go back.
local function random_log(random, size)
  local log, texts, clock = {}, {}, 1767225600
  for position = 1, size do
    clock = clock + random:pick { 0, 0, 0, 0.000001, 0.25, 3 }
    local stamp = klua.time.format(clock - random:pick { 0, 0, 0, 0, 0, 0.5 }, { digits = 6 })
    texts[position] = random:pick { "same", "same", "", "line " .. position }
    log[position] = stamp:gsub("Z", "000Z ") .. texts[position]
  end
  return log, texts
end

local function numbered(size, seconds_apart)
  local log = {}
  for position = 1, size do
    log[position] = ("2026-01-01T00:00:%02d.500000000Z %d"):format(
      position * seconds_apart,
      position
    )
  end
  return log
end

describe("a followed log", function()
  it("has each line once, wherever its streams end", function()
    local random, cases = Random.new(1), {}
    for number = 1, 12 do
      local log, texts = random_log(random, 200)
      local is_blind, scenes = number % 3 == 0, {}
      for position = 1, 6 do
        scenes[position] = {
          written = position * 30,
          bytes = random:integer(100) / 100,
          ending = random:pick { "close", is_blind and "close", position > 1 and "error" } or nil,
        }
      end
      scenes[7] = { written = 190, next_run = number % 2 == 0, ending = "close" }
      cases[number] = { server = serve(log, scenes, is_blind), texts = texts }
    end
    klua.map(cases, function(case)
      assert.same(case.texts, follow(case.server))
    end)
  end)

  it("goes on from its tail, though the lines before have the same timestamp", function()
    for tail, expected in pairs { [0] = { "6", "7", "8" }, [2] = { "4", "5", "6", "7", "8" } } do
      local scenes = { at_first = 5, { written = 5, ending = "close" }, { written = 7 } }
      assert.same(expected, follow(serve(numbered(8, 0), scenes), { tail = tail }))
    end
  end)

  it("keeps the timestamps if asked to", function()
    local log = numbered(3, 1)
    assert.same(log, follow(serve(log, { { written = 2, bytes = 0.9 } }), { timestamps = true }))
  end)

  it("ends with its container for a role that may not read the pod", function()
    assert.same({ "1", "2" }, follow(serve(numbered(2, 1), { { written = 2 } }, true)))
  end)

  it("warns when a rotation has taken its place, and goes on", function()
    local server =
      serve(numbered(6, 5), { { written = 2, ending = "close" }, { written = 5, rotated = 3 } })
    local code = [[
      local kube = klua.connect { server = %q }
      for line in kube:logs("web", { container = "app", follow = true }) do print(line) end]]
    local ran = helpers.klua { "-e", code:format(server.url) }
    assert.equal("1\n2\n4\n5\n6\n", ran.stdout)
    assert.matches("lines may be missing, as the log was rotated", ran.stderr)
  end)

  it("raises if the pod went while its stream was broken, and only then", function()
    assert.same({ "1" }, follow(serve(numbered(1, 1), { { written = 1, deleted = true } })))
    helpers.raises("Unreachable", function()
      follow(serve(numbered(2, 1), { { written = 1, deleted = true, ending = "close" } }))
    end, "the end of the log may be missing")
  end)

  it("raises once it has failed to resume for as long as its timeout", function()
    local scenes, lines = { { written = 1, ending = "close" } }, {}
    for position = 2, 50 do
      scenes[position] = { written = 1, ending = "error" }
    end
    helpers.raises("InternalError", function()
      follow(serve(numbered(2, 1), scenes), { timeout = 2 }, lines)
    end, "the node is away")
    assert.same({ "1" }, lines)
  end)
end)
