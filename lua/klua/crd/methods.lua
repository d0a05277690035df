local native = require "klua.native.crd"
local values = require "klua.values"

local methods = {}

function methods.manifest(crd)
  return values.copy(native.state(crd).manifest)
end

return methods
