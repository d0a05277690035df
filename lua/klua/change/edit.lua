-- R:edit
local address = require "klua.resource.address"
local clean = require "klua.object.clean"
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local fields = require "klua.object.fields"
local merge = require "klua.change.merge"
local options = require "klua.base.options"
local send = require "klua.resource.send"
local sys = require "klua.native.sys"
local text = require "klua.base.text"
local values = require "klua.base.values"
local write = require "klua.resource.write"
local yaml = require "klua.base.yaml"

local M = {}

local OPTIONS = options.merge(address.OPTIONS, { subresource = { "status", "finalize" } })
local FIXED = { "name", "namespace", "uid", "resourceVersion", table.unpack(clean.SET_BY_SERVER) }
local PRIVATE = tonumber("600", 8)
local SECONDS_TO_STOP = 2
local NOTE = "#> "
local GREETING = "Save and quit to write this object.\nAn unchanged or empty file changes nothing."
local RETRY = "Change the text, or remove this note, to try again. An unchanged file gives up."

---@class klua.EditSession
---@field target klua.Address
---@field opts table Checked options.
---@field base klua.Object As it was when the editor first opened, with managedFields.
---@field file string
---@field text string The user's, without the note.
---@field overruled table<string, klua.Clash?> The clashes that the user has been told of.

---Puts the user's text into the file, under a note.
---@param session klua.EditSession
---@param note string
---@return string content
local function save(session, note)
  local content = NOTE .. text.printable(note):gsub("\n", "\n" .. NOTE) .. "\n" .. session.text
  sys.write(session.file, content, PRIVATE)
  return content
end

---@param content string
---@return string
local function without_note(content)
  local at = content:match "^\u{FEFF}()" or 1
  while content:find("^" .. NOTE, at) do
    at = content:match("^[^\n]*\n?()", at)
  end
  return content:sub(at)
end

---@param session klua.EditSession
local function run_editor(session)
  local editor = sys.getenv "KUBE_EDITOR" or sys.getenv "EDITOR"
  if not editor and not sys.isatty "stdin" then
    address.refuse(session.target, "there is no terminal for vi; set EDITOR")
  end
  editor = editor or "vi"
  -- The variable is a command, as in "code --wait". The file's name stays an argument.
  local argv = { "sh", "-c", ('exec env %s "$@"'):format(editor), "sh", session.file }
  local process <close> = sys.spawn(argv, { terminal = true })
  local status = errors.on_error(function()
    -- It gets time to restore the terminal, and to put away what has not been saved.
    process:signal "TERM"
    process:wait(SECONDS_TO_STOP)
  end, process.wait, process)
  if status ~= 0 then
    local problem = ("the editor '%s' ended with status %d"):format(editor, status)
    error(address.failure(session.target, "Failed", problem))
  end
end

---The object that the user's text stands for. What only the server sets may be left out.
---@param session klua.EditSession
---@return klua.Object? edited Nil for an empty text.
local function parse(session)
  local target, base = session.target, session.base
  -- The note on a mistake in the YAML has two lines, which its line number must count.
  local edited = yaml.decode("\n\n" .. session.text, { name = session.file:match "[^/]*$" })
  if edited == nil then
    return nil
  elseif not (values.is_map(edited) and values.is_map(edited.metadata)) then
    address.refuse(target, "the text is not an object with metadata")
  end
  edited.apiVersion, edited.kind = write.check_type(target, edited)
  for _, name in ipairs(FIXED) do
    local given = edited.metadata[name]
    local is_left_out = given == nil and name ~= "deletionTimestamp"
    if not (is_left_out or values.equal(given, base.metadata[name])) then
      address.refuse(target, "metadata.%s cannot be changed", name)
    end
    edited.metadata[name] = base.metadata[name]
  end
  if edited.status == nil and not session.opts.subresource and send.has_status(target) then
    edited.status = base.status
  end
  return edited
end

---Raises Conflict for the clashes that the user has not yet been told of.
---@param session klua.EditSession
---@param clashes klua.Clash[]
local function check_clashes(session, clashes)
  local names = {}
  for _, clash in ipairs(clashes) do
    local id = fields.id(clash.path)
    local known = session.overruled[id]
    if not (known and values.equal(known.theirs, clash.theirs)) then
      table.insert(names, fields.describe(clash.path))
    end
    session.overruled[id] = clash
  end
  if names[1] then
    local format = "somebody else has changed %s meanwhile, and the edit would overwrite that"
    error(address.failure(session.target, "Conflict", format:format(table.concat(names, ", "))))
  end
end

---@param session klua.EditSession
---@return klua.Object
local function submit(session)
  local R, base, edited = session.target.resource, session.base, parse(session)
  if not edited or values.equal(edited, base) then
    core.notice(("%s is left as it was"):format(session.target.object))
    return base
  end
  return R:update(base, function(live)
    check_clashes(session, merge.into(base, edited, live))
  end, options.merge(session.opts, { managed_fields = true }))
end

---Opens the editor until the text is taken, or the user gives up.
---@param session klua.EditSession
---@return klua.Object
local function converse(session)
  local offered, refusal = save(session, GREETING), nil
  while true do
    run_editor(session)
    local content = sys.read(session.file)
    if refusal and content == offered then
      error(refusal, 0)
    end
    session.text = without_note(content)
    local stored
    stored, refusal = errors.catch(errors.any, submit, session)
    if stored then
      return stored
    end
    ---@cast refusal -?
    offered = save(session, refusal.message .. "\n" .. RETRY)
    -- With no terminal the editor is a program, which would only do the same again.
    if not sys.isatty "stdin" then
      error(refusal, 0)
    end
  end
end

---@param R klua.Resource
---@param ref klua.Ref
---@param opts? klua.WriteOpts
---@return klua.Object
function M.edit(R, ref, opts)
  local checked = options.check(opts, OPTIONS)
  local target = address.of_ref(R, "edit", ref, checked)
  target = address.with(target, { subresource = false, deadline = false })
  if R.client.read_only and not (checked.dry_run or R.client.dry_run) then
    error(address.failure(target, "ReadOnly", "the client is read-only"))
  end
  local base =
    R:get(ref, { namespace = checked.namespace, timeout = checked.timeout, managed_fields = true })
  send.check_uid(target, base)
  local shown = values.copy(base)
  shown.metadata.managedFields = nil
  local original, folder = yaml.encode(shown), sys.temp_dir "klua-edit-"
  local file = ("%s/%s.yaml"):format(folder, target.name:gsub("[^%w.-]", "_"):sub(1, 100))
  local session =
    { target = target, opts = checked, base = base, file = file, text = original, overruled = {} }

  local function keep_text(err)
    local content = errors.catch("Failed", sys.read, file)
    if content and without_note(content) ~= original then
      core.warn("your text is kept in " .. file)
      if errors.reason(err) then
        err.file = file
      end
    elseif #(errors.catch("Failed", sys.list, folder) or {}) > (content and 1 or 0) then
      core.warn("the editor's recovery files are kept in " .. folder)
    else
      sys.remove(folder)
    end
  end
  local stored = errors.on_error(keep_text, converse, session)
  sys.remove(folder)
  if not checked.managed_fields then
    stored.metadata.managedFields = nil
  end
  return stored
end

return M
