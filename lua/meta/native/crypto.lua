---@meta klua.native.crypto
-- Private: random bytes and hashes for code that also runs in a sandbox (bindings/sys/crypto.c).

local sys = require "klua.native.sys"

return { random = sys.random, hash = sys.hash }
