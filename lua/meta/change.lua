---@meta

---@class klua.Client
local Client = {}

---What happens to one object, however many writes it has.
---@class klua.Change
---@field action "created"|"changed"|"replaced"|"unchanged"|"deleted" `replaced` is deleted and made again.
---@field name string `Kind namespace/name`.
---@field object klua.Object As it is afterwards; a deleted one as it was. A Secret's values are masked.
---@field diff string A unified diff of YAML, empty when nothing changes.
---@field unchecked? string Why the change may not be exact.
---@field cluster? string From a plan or an undo: the context, or else the server.
---@field takes_along? string From a plan or an undo: what a delete, or a change of a CRD, takes with it.
---@field goes_along? string[] Likewise: the names of the objects that a delete takes with it.
---@field left? string[] From an undo: what it has not taken back, and why.
---@field notes? string[] What else to know, such as that an undo has given it a new uid.

---@class klua.Error
---@field changes? klua.Change[] From `kube:plan`: the plan so far. From an undo: all that it did and left.

---Calls `fn` with a client that stores nothing and sees its own writes, and returns what would
---change. Only that client, and the types and clients that come from it, are planned: a write
---through `kube` itself is real. Waits return at once. An error of `fn` passes through.
---@param fn fun(client: klua.Client)
---@return klua.Change[]
function Client:plan(fn) end

---@class klua.JournalOpts
---@field file? string A new file for the records, for `klua undo`. Without one they are in memory.

---@class klua.UndoOpts
---@field force? boolean Also restore the fields that others have written since, and delete a Namespace or CRD that holds their objects.

---The writes of one client. Closable; closing takes nothing back.
---@class klua.Journal
---@field client klua.Client Its writes are recorded, and so are those of the types and clients that come from it.
local Journal = {}

---What the writes have changed, without those that have been taken back.
---@return klua.Change[]
function Journal:changes() end

---Takes the writes back, newest first, and returns what that has changed. Waits. If anything has to
---be left, it does the rest and then raises `Conflict`. It can be repeated.
---@param opts? klua.UndoOpts
---@return klua.Change[]
function Journal:undo(opts) end

---Closes its file.
function Journal:close() end

---Starts a journal. Raises `AlreadyExists` rather than overwrite a file.
---@param opts? klua.JournalOpts
---@return klua.Journal
function Client:journal(opts) end

---The unified diff of two values as YAML; empty if they are equal. Nothing is masked.
---@param a any
---@param b any
---@return string
function klua.diff(a, b) end
