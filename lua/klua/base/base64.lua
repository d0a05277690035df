-- klua.base64
local native = require "klua.native.json"

return { encode = native.encode_base64, decode = native.decode_base64 }
