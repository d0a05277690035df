-- Everything that specs share. spec/README.md describes it.
local paths = require "spec.helpers.paths"
local private = require "spec.helpers.private"
local scope = require "spec.helpers.scope"
local uv = require "luv"

local helpers = private("klua.base.options").merge(
  require "spec.helpers.certificates",
  require "spec.helpers.cluster",
  require "spec.helpers.expect",
  require "spec.helpers.files",
  require "spec.helpers.process",
  (require "spec.helpers.server")
)

helpers.root, helpers.build, helpers.corpus = paths.root, paths.build, paths.corpus
helpers.sanitized = paths.preload ~= nil
helpers.private = private
helpers.defer = scope.defer

---A port that refuses connections. It stays bound, so that no other worker's server is given it.
function helpers.free_port()
  local socket = uv.new_tcp()
  assert(socket:bind("127.0.0.1", 0))
  scope.defer(function()
    socket:close()
    uv.run "nowait"
  end)
  return socket:getsockname().port
end

local function set_variable(name, value)
  assert(value and uv.os_setenv(name, value) or uv.os_unsetenv(name))
end

---Sets variables of this process until the spec ends; false unsets one.
---@param variables table<string, string|false>
function helpers.setenv(variables)
  for name, value in pairs(variables) do
    local before = os.getenv(name)
    set_variable(name, value)
    scope.defer(function()
      set_variable(name, before)
    end)
  end
end

---The objects' names, between spaces.
function helpers.names(objects)
  local found = {}
  for i, obj in ipairs(objects) do
    found[i] = obj.metadata.name
  end
  return table.concat(found, " ")
end

---Whether this machine has ::1.
function helpers.has_ipv6()
  local listener = require("socket").bind("::1", 0)
  return listener ~= nil and listener:close() ~= nil
end

---Defines a spec that gets the corpus folder, and is skipped without one.
---@param name string
---@param fn fun(corpus: string)
function helpers.it_with_corpus(name, fn)
  local busted = require "busted"
  if paths.corpus then
    busted.it(name, function()
      fn(paths.corpus)
    end)
  else
    busted.pending(name .. " (needs KLUA_CORPUS)")
  end
end

---With a byte order mark; by default as PowerShell writes it.
---@param unit? "<I2"|">I2"
function helpers.utf16(text, unit)
  return (
    ("\u{FEFF}" .. text):gsub(utf8.charpattern, function(c)
      return string.pack(unit or "<I2", utf8.codepoint(c))
    end)
  )
end

return helpers
