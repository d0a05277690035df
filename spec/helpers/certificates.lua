-- A test CA and its certificates, made with the openssl command at first use.
local files = require "spec.helpers.files"
local process = require "spec.helpers.process"

local M = {}

local SERVER_NAMES = "DNS:localhost,DNS:cluster.test,DNS:*.cluster.test,IP:127.0.0.1,IP:::1"
local made = {}

---@param subject string
---@param extra string[] More arguments for `openssl req`.
local function issue(subject, extra)
  local key = subject .. table.concat(extra)
  if not made[key] then
    made[#made + 1] = key
    local base = ("%s/certificate-%d"):format(files.run_folder, #made)
    local pair = { cert_file = base .. ".crt", key_file = base .. ".key" }
    -- stylua: ignore
    process.output {
      "openssl", "req", "-x509", "-days", "2", "-nodes", "-subj", "/CN=" .. subject,
      "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
      "-keyout", pair.key_file, "-out", pair.cert_file, table.unpack(extra),
    }
    pair.cert, pair.key = files.read_file(pair.cert_file), files.read_file(pair.key_file)
    made[key] = pair
  end
  return made[key]
end

---@param name? string Another name gives an unrelated CA.
function M.ca(name)
  return issue(name or "klua test CA", {})
end

---@param common_name string
---@param alt_names? string As openssl writes them: "DNS:a.test,IP:127.0.0.1".
function M.certificate(common_name, alt_names)
  -- stylua: ignore
  return issue(common_name, {
    "-CA", M.ca().cert_file, "-CAkey", M.ca().key_file,
    "-addext", "basicConstraints=critical,CA:FALSE",
    "-addext", "subjectAltName=" .. (alt_names or SERVER_NAMES),
  })
end

return M
