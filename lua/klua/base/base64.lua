-- klua.base64
local native = require "klua.native.base64"

-- A table of its own, since a script may change it.
return { encode = native.encode, decode = native.decode }
