-- klua export
local arguments = require "klua.command.arguments"
local clients = require "klua.client"
local core = require "klua.native.core"
local export = require "klua.bundle.export"
local sys = require "klua.native.sys"
local text = require "klua.base.text"

local USAGE = [[
usage: klua export [-n NAMESPACE] [-l SELECTOR] -o DIR [KIND...]

Writes a namespace, or these kinds of it, as manifests that apply elsewhere: one file for each
object, without what the server allocated or a controller made. Only you can read a Secret's file.

  -o, --output DIR         the folder to write
  -l, --selector SELECTOR  only the objects with these labels
]]

local FLAGS =
  { ["-o"] = "output", ["--output"] = "output", ["-l"] = "labels", ["--selector"] = "labels" }

---@param given table<string, string[]>
---@return string? problem
local function check(given)
  local folder = given.output[1]
  if #given.output ~= 1 then
    return "export needs one -o DIR"
  elseif folder == "yaml" or folder == "json" or folder == "-" then
    return ("-o names a folder, not a format; for a folder of that name, write ./%s"):format(folder)
  end
end

---@param given table<string, string[]>
---@return integer status
local function run(given)
  local client, folder = clients.connect(), given.output[1]:gsub("(.)/+$", "%1")
  local objects = export.export(client, {
    kinds = given.paths[1] and table.concat(given.paths, ","),
    labels = given.labels[1] and table.concat(given.labels, ","),
    dir = not client.dry_run and folder or nil,
  })
  for _, obj in ipairs(objects) do
    sys.print(text.one_line(folder .. "/" .. export.file_name(obj)) .. "\n")
  end
  local verb = client.dry_run and "dry run: would write" or "wrote"
  core.notice(("%s %s"):format(verb, text.count(#objects, "file")))
  return 0
end

return { main = arguments.main({ usage = USAGE, flags = FLAGS, check = check }, run) }
