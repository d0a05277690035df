-- The real lua-language-server, on scripts that have klua's stubs and generated types as libraries.
local helpers = require "spec.helpers"
local klua = require "klua"

local PROGRAM = "lua-language-server"
local PATIENCE = 180

local M = {}

M.installed = helpers.private("klua.local.programs").on_path(PROGRAM) ~= nil

---@return string workspace
---@return string[] argv
local function prepare(files, libraries)
  local workspace, state = helpers.temp_dir(files), helpers.temp_dir()
  local settings = { ["runtime.version"] = "Lua 5.4", ["workspace.library"] = libraries }
  helpers.write_file(workspace .. "/.luarc.json", klua.json.encode(settings))
  return workspace, { PROGRAM, "--logpath=" .. state, "--metapath=" .. state .. "/meta" }
end

---The warnings and errors, sorted, as "file:line code".
---@param files table<string, string>
---@param types? string The generated folder, unless it is among the files.
---@return string[]
function M.diagnostics(files, types)
  local workspace, argv =
    prepare(files, { types or helpers.temp_dir(), helpers.root .. "/lua/meta" })
  local report = helpers.temp_dir() .. "/report.json"
  table.move({ "--check=" .. workspace, "--check_out_path=" .. report }, 1, 2, #argv + 1, argv)
  local result = helpers.run(argv, { timeout = PATIENCE })
  assert(result.stdout:find "Diagnosis complete", result.stdout .. result.stderr)
  local found = {}
  for uri, list in pairs(klua.json.decode(helpers.read_file(report))) do
    for _, one in ipairs(list) do
      found[#found + 1] = ("%s:%d %s"):format(
        uri:match "[^/]*$",
        one.range.start.line + 1,
        one.code
      )
    end
  end
  table.sort(found)
  return found
end

---What an editor offers at the end of `script`.
---@param script string One line.
---@param types string
---@return table<string, true> labels
function M.completions(script, types)
  local workspace, argv = prepare({ ["a.lua"] = script }, { helpers.root .. "/lua/meta", types })
  local server, last_id = helpers.start(argv, { stdin = true, timeout = PATIENCE }), 0
  local function send(method, params, id)
    local body = klua.json.encode { jsonrpc = "2.0", id = id, method = method, params = params }
    server:write(("Content-Length: %d\r\n\r\n%s"):format(#body, body))
  end
  local function ask(method, params)
    last_id = last_id + 1
    send(method, params, last_id)
    return helpers.eventually(function()
      local output = server:stdout()
      for size, start in output:gmatch "Content%-Length: (%d+)\r\n\r\n()" do
        local message = klua.json.decode(output:sub(start, start + tonumber(size) - 1))
        if message.id == last_id and not message.method then
          return message
        end
      end
    end, PATIENCE).result
  end

  local document = { uri = "file://" .. workspace .. "/a.lua" }
  ask("initialize", { rootUri = "file://" .. workspace, capabilities = {} })
  send("initialized", {})
  send("textDocument/didOpen", {
    textDocument = { uri = document.uri, languageId = "lua", version = 1, text = script },
  })
  -- Until it has read the libraries, it offers a notice.
  return helpers.eventually(function()
    local position = { line = 0, character = #script }
    local offered = ask("textDocument/completion", { textDocument = document, position = position })
    local labels = {}
    for _, item in ipairs(offered.items) do
      labels[item.label] = true
    end
    return not offered.isIncomplete and labels
  end, PATIENCE)
end

return M
