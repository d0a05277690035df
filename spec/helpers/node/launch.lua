-- Starts a node. It needs only klua, so that a script can load it too, with `dofile`.
local private = debug.getregistry()["klua.require"]

local janitor = private "klua.local.janitor"
local sys = private "klua.native.sys"

local START = sys.realpath "spec/helpers/node/start"
-- Read now, as the specs hide the user's home.
local ENV = {
  "XDG_CACHE_HOME=" .. (sys.getenv "XDG_CACHE_HOME" or sys.getenv "HOME" .. "/.cache"),
  "PATH=" .. sys.getenv "PATH",
}

local launch = {}

---Why no node can run here; nothing if one can.
---@return string?
function launch.obstacle()
  local child <close> = sys.start({ START, "--check" }, { env = ENV })
  local said = ""
  while not child:status() do
    said = said .. (child:read() or "")
  end
  return child:status() ~= 0 and said:gsub("%s+$", "") or nil
end

---Returns once the node is ready. It ends when it is closed, or with this process.
---@param parent? string Where to make its folder.
---@return { kubeconfig: string, close: fun() } node Closable.
function launch.start(parent)
  local folder = sys.temp_dir("klua-node-", parent)
  local cleaner = janitor.watch(folder)
  local output, log = folder .. "/output", folder .. "/log"
  local process = sys.spawn({ START, folder }, { env = ENV, stdout = output, stderr = log })
  local function close()
    process:kill()
    cleaner:close()
  end
  while sys.read(output) == "" do
    if process:wait(0.05) then
      local problem = sys.read(log)
      close()
      error(problem, 0)
    end
  end
  return setmetatable({ kubeconfig = folder .. "/kubeconfig", close = close }, { __close = close })
end

return launch
