-- Where things are. Specs run from the top of the checkout.
local uv = require "luv"

local root = uv.cwd()
local corpus = os.getenv "KLUA_CORPUS" or ""

return {
  root = root,
  build = os.getenv "KLUA_BUILD" or root .. "/build",
  lua = uv.exepath(),
  corpus = corpus ~= "" and assert(uv.fs_realpath(corpus)) or nil,
  preload = os.getenv "LD_PRELOAD",
}
