-- Copies the rockspec from stdin to stdout, with the git URL in arg[1] as its source.
local url = arg[1]:gsub("^git%+", "")
if not url:find "^%a+://" then
  io.stderr:write "GIT_URL must start with https://, ssh:// or file://\n"
  os.exit(1)
end
local source = ("source = { url = %q }"):format(url:find "^git:" and url or "git+" .. url)
io.write((io.read("a"):gsub("source = %b{}", function()
  return source
end)))
