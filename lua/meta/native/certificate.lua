---@meta klua.native.certificate
-- Private: X.509 certificates (bindings/value/certificate.c).

local certificate = {}

---Nothing when the bytes are not a certificate.
---@param der string
---@return table fields
---@return string names One on each line.
function certificate.read(der) end

return certificate
