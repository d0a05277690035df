-- Runs one of klua's jobs against a scripted server that has `count` records.
local records = require "records"
local tools = require "tools"

local function kubeconfig(server)
  return klua.json.encode {
    ["current-context"] = "many",
    contexts = { { name = "many", context = { cluster = "many" } } },
    clusters = { { name = "many", cluster = { server = server } } },
  }
end

return function(bench, job, count)
  local path = records.PATH:format(tools.filled_namespace(bench))
  local page = bench.kube:request("GET", path, { query = { limit = 500 }, raw = true })
  local file = tools.write_file(bench, "page.json", page)
  local server = bench.runner:start { "python", bench.peers .. "/many.py", file, tostring(count) }
  local url = server.first_words():match "^(http:%S+)\n" or error(server.stderr())
  local _ <close> = setmetatable({}, {
    __close = function()
      klua.http { url = url .. "/stop" }
      server.finish()
    end,
  })
  local config = tools.write_file(bench, "many.json", kubeconfig(url))
  local script = bench.peers .. "/klua.lua"
  local argv = { bench.klua, "--kubeconfig", config, script, job, "default", tostring(count) }
  return bench.runner:compare({ tools.fixed("klua", argv) }, 1, tools.sum_up_to(count))
end
