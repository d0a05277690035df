-- Writes the C tables of the library's modules, from the files under lua/ on the command line.
-- A stub of a native module registers its C function. Any other file is embedded as it is.
local embedded, natives = {}, {}

print '#include "binding.h"\n'
for i, path in ipairs(arg) do
  local native = path:match "^lua/meta/native/(.*)%.lua$"
  if native then
    print(("int open_%s(lua_State *L);"):format(native))
    natives[#natives + 1] = ('  {"klua.native.%s", open_%s},\n'):format(native, native)
  else
    local file <close> = assert(io.open(path, "rb"))
    local source = file:read "a"
    local name = path:match("^lua/(.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
    local bytes = source:gsub(".", function(byte)
      return byte:byte() .. (byte == "\n" and ",\n" or ",")
    end)
    print(("static const unsigned char source_%d[] = {\n%s0};"):format(i, bytes))
    embedded[#embedded + 1] = ('  {"%s", (const char *)source_%d, %d},\n'):format(name, i, #source)
  end
end
print(("const embedded_module embedded_modules[] = {\n%s  {0},\n};"):format(table.concat(embedded)))
print(("const luaL_Reg native_modules[] = {\n%s  {0},\n};"):format(table.concat(natives)))
