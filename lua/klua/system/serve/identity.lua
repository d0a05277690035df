-- A server's certificate, which may change while it runs.
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local native = require "klua.native.serve"
local options = require "klua.base.options"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local identity = {}

local OPTIONS = { cert_file = "name", key_file = "name", cert = "name", key = "name" }
local LARGEST_FILE = 1 << 20

---@param path string
---@return string
function identity.read_pem(path)
  if path:find("-----BEGIN", 1, true) then
    -- The error of reading it would show the key.
    errors.invalid "option 'tls' got PEM text in place of a file's path"
  end
  local pem = sys.read(path, LARGEST_FILE)
  if pem:find("\0", 1, true) then
    errors.invalid("%s is binary or UTF-16; save it as PEM text in UTF-8", path)
  end
  return pem
end

---@param cert string
---@param key string
---@param name string Of where they come from.
---@return klua.TlsIdentity
function identity.of(cert, key, name)
  local made, err = errors.catch("Invalid", native.identity, cert, key)
  return made or errors.invalid("%s: %s", name, err and err.message)
end

---@param tls table|function
---@return fun(): string, string source Gives the certificate and the key.
---@return string name
local function source_of(tls)
  if type(tls) == "function" then
    return tls, "option 'tls'"
  end
  local given = options.check(tls, OPTIONS)
  if (given.cert == nil) == (given.cert_file == nil) then
    errors.invalid "option 'tls' needs one of 'cert_file' and 'cert'"
  elseif (given.key == nil) == (given.key_file == nil) then
    errors.invalid "option 'tls' needs one of 'key_file' and 'key'"
  end
  local files = { given.cert_file }
  table.insert(files, given.key_file)
  return function()
    return given.cert or identity.read_pem(given.cert_file),
      given.key or identity.read_pem(given.key_file)
  end,
    files[1] and table.concat(values.distinct(files), " and ") or "option 'tls'"
end

---Raises if there is no usable certificate now. Later, the last usable one stays in use, since the
---two files are seldom replaced at the same moment.
---@param tls table|function
---@return fun(): klua.TlsIdentity current Looks at the source again.
function identity.follow(tls)
  local source, name = source_of(tls)
  local current, cert, key, last_warning

  local function refresh()
    local new_cert, new_key = source()
    if type(new_cert) ~= "string" or type(new_key) ~= "string" then
      errors.invalid "option 'tls' must return a certificate and a key, as PEM text"
    elseif new_cert ~= cert or new_key ~= key then
      current, cert, key = identity.of(new_cert, new_key, name), new_cert, new_key
    end
  end

  refresh()
  return function()
    local ok, err = errors.pcall(refresh)
    local warning = not ok and tostring(err)
    if warning and warning ~= last_warning then
      core.warn("still serving the previous certificate: " .. warning)
    end
    last_warning = warning
    return current
  end
end

return identity
