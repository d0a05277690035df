---@meta klua.native.certificate
-- Private: X.509 certificates (bindings/value/certificate.c).

local certificate = {}

---Nothing when the bytes are not a certificate.
---@param der string
---@return table fields
---@return string names One on each line.
function certificate.read(der) end

---The fields are those of runtime/data/self_signed.h.
---@param request { key: string, common_name: string, names: string, not_before: integer, not_after: integer }
---@return string pem
function certificate.self_signed(request) end

return certificate
