-- Writes the C tables of the library's modules: embed.lua [--compile] FILE-UNDER-lua/...
-- A stub of a native module registers its C function. Any other file is embedded as it is.
-- --compile adds each module's bytecode, which only the Lua that runs this is sure to read.
local should_compile = arg[1] == "--compile" and table.remove(arg, 1)
local embedded, natives = {}, {}

---Prints an array with the bytes, and returns its address and size as C.
local function embed(array, text)
  local bytes = text:gsub(".", function(byte)
    return byte:byte() .. (byte == "\n" and ",\n" or ",")
  end)
  print(("static const unsigned char %s[] = {\n%s0};"):format(array, bytes))
  return ("(const char *)%s, %d"):format(array, #text)
end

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
    local code = "NULL, 0"
    if should_compile and path:find "^lua/klua/" then
      -- The chunk's name starts with LIBRARY_CHUNK_PREFIX, and it keeps its lines.
      code = embed("code_" .. i, string.dump(assert(load(source, "=[klua] " .. name))))
    end
    embedded[#embedded + 1] = ('  {"%s", %s, %s},\n'):format(
      name,
      embed("source_" .. i, source),
      code
    )
  end
end
print(("const embedded_module embedded_modules[] = {\n%s  {0},\n};"):format(table.concat(embedded)))
print(("const luaL_Reg native_modules[] = {\n%s  {0},\n};"):format(table.concat(natives)))
