-- klua.random, sha256 and certificate
local errors = require "klua.base.errors"
local json = require "klua.native.json"
local native_certificate = require "klua.native.certificate"
local sys = require "klua.native.sys"
local values = require "klua.base.values"

local crypto = {}

local LONGEST_RANDOM = 1 << 20
local LARGEST_PEM = 4 << 20
local PEM_BLOCK = "%-%-%-%-%-BEGIN CERTIFICATE%-%-%-%-%-([^-]*)"
local BASE64_OF_BEGIN = "^LS0tLS1CRUdJTi"

---@param length integer
---@return string
function crypto.random(length)
  local count = type(length) == "number" and math.tointeger(length) or 0
  if count < 1 or count > LONGEST_RANDOM then
    local shown = type(length) == "number" and length or type(length)
    errors.invalid("klua.random needs a length from 1 to %d, got %s", LONGEST_RANDOM, shown)
  end
  -- Dropping the other bytes, about three in four, leaves each character as likely as the next.
  local chosen = ""
  while #chosen < count do
    chosen = chosen .. sys.random(5 * (count - #chosen)):gsub("[^0-9A-Za-z]", "")
  end
  return chosen:sub(1, count)
end

---@param bytes string
---@return string
function crypto.sha256(bytes)
  if type(bytes) ~= "string" then
    errors.invalid("klua.sha256 needs a string, got %s", type(bytes))
  end
  return sys.hash("sha256", bytes)
end

---@param encoded string
---@param position integer
---@return klua.Certificate
local function read_block(encoded, position)
  local der = errors.catch("Invalid", json.decode_base64, (encoded:gsub("%s", ""))) or ""
  local certificate, names = native_certificate.read(der)
  if not certificate then
    errors.invalid("certificate %d of the text is damaged or cut short", position)
  end
  certificate.names = values.array(values.matches(names, "[^\n]+"))
  certificate.fingerprint = sys.hash("sha256", der)
  return certificate
end

---@param pem string
---@return klua.Certificate
function crypto.certificate(pem)
  if type(pem) ~= "string" then
    errors.invalid("klua.certificate needs PEM text, got %s", type(pem))
  elseif #pem > LARGEST_PEM then
    errors.invalid("the PEM text is larger than the limit of %d bytes", LARGEST_PEM)
  end
  local chain = values.array()
  for encoded in pem:gmatch(PEM_BLOCK) do
    table.insert(chain, read_block(encoded, #chain + 1))
  end
  local first = table.remove(chain, 1)
  if not first then
    local hint = pem:find(BASE64_OF_BEGIN) and "; pass it through klua.base64.decode first"
      or pem:find("\0", 1, true) and "; it is binary or UTF-16"
    errors.invalid("the text has no line -----BEGIN CERTIFICATE-----%s", hint or "")
  end
  first.chain = chain
  return first
end

return crypto
