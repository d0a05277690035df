---@meta klua.native.sys
-- Private: everything that the library's Lua files need of the system (bindings/sys/).
-- A call that the system refuses raises Failed, naming the path or program and the cause.

local sys = {}

---The variable's value; nil when it is unset or empty.
---@param name string
---@return string?
function sys.getenv(name) end

---@return string architecture As `uname -m` prints it.
---@return string hostname
function sys.machine() end

---A TCP port that was free on 127.0.0.1 a moment ago.
---@return integer
function sys.free_port() end

---@alias klua.Stream "stdin"|"stdout"|"stderr"

---@param stream klua.Stream
---@return boolean
function sys.isatty(stream) end

---Nothing when the stream is not a terminal, or its size is unknown.
---@param stream klua.Stream
---@return integer? columns
---@return integer? rows
function sys.terminal_size(stream) end

---Whether stderr is a terminal that klua may draw on.
---@return boolean
function sys.can_show_progress() end

---Replaces the transient line on stderr; "" removes it. base/progress.lua escapes the text.
---@param text string
function sys.show_progress(text) end

---Writes results: to stdout, or to the host that captures them.
---@param bytes string
function sys.print(bytes) end

---@param path string
---@param max_size? integer In bytes; 256 MiB by default.
---@return string
function sys.read(path, max_size) end

---Replaces the file in one step: a reader sees the old content or the new.
---@param path string
---@param bytes string
---@param mode? integer Such as `tonumber("600", 8)`; 0666 by default. The umask applies.
---@param is_exact? boolean The umask does not apply.
function sys.write(path, bytes, mode, is_exact) end

---@class klua.FileInfo
---@field type "file"|"folder"|"other"
---@field size integer
---@field mode integer The permission bits.
---@field modified integer Unix time.
---@field link boolean Whether the path itself is a symbolic link.
---@field executable boolean Whether it is a file that we may run.

---Follows symbolic links. Never raises for a missing file.
---@param path string
---@return klua.FileInfo?
---@return string? cause
function sys.stat(path) end

---The names in a folder, in byte order.
---@param path string
---@return string[]
function sys.list(path) end

---Creates the folder and its missing parents. One that exists is left as it is.
---@param path string
---@param mode? integer
function sys.mkdir(path, mode) end

---@param path string
---@return string
function sys.realpath(path) end

---Creates a folder of mode 0700 with a new name, and returns its absolute path.
---@param prefix string
---@param parent? string TMPDIR, or /tmp, by default.
---@return string
function sys.temp_dir(prefix, parent) end

---Removes a file or a whole tree, if it is there. Symbolic links are not followed.
---@param path string
function sys.remove(path) end

---@param from string
---@param to string
function sys.rename(from, to) end

---Closable. It is also released when the process ends.
---@class klua.Lock
---@field close fun(self: klua.Lock)

---Takes an exclusive lock on a file, which it creates. Nothing when someone else holds it.
---@param path string
---@return klua.Lock?
function sys.try_lock(path) end

---Closable.
---@class klua.OpenFile
---@field close fun(self: klua.OpenFile)
local OpenFile = {}

---Some of the bytes; "" at the end. Nothing while a terminal has no line.
---@param offset? integer
---@return string?
function OpenFile:read(offset) end

---@param bytes string
---@param offset? integer
function OpenFile:write(bytes, offset) end

---Returns once what was written is on the disk.
function OpenFile:sync() end

---A "new" file must not exist, and gets mode 0600. It is locked, and so is an "old" one.
---@param path string
---@param kind "new"|"old"|"terminal"
---@return klua.OpenFile
function sys.open(path, kind) end

---@param size integer
---@return string
function sys.random(size) end

---@param algorithm "sha1"|"sha256"|"sha512"
---@param bytes string
---@return string hex
function sys.hash(algorithm, bytes) end

---A new P-256 private key.
---@return string pem
function sys.new_key() end

---@class klua.SpawnOpts
---@field env? string[] "NAME=value" adds to our environment; "NAME" alone removes from it.
---@field cwd? string
---@field stdin? string A file to read. The three streams are /dev/null by default.
---@field stdout? string A file to append to.
---@field stderr? string A file to append to.
---@field feed? boolean Stdin is what `write` sends, and ends when we do.
---@field terminal? boolean It shares our three streams, our session and Ctrl-C, as an editor must.
---@field detached? boolean It outlives its handle and us. Otherwise either end kills it.

---Closable.
---@class klua.Process
---@field pid integer
local Process = {}

---Waits. Returns the exit code, or 128 plus the signal; nothing if it still runs after `seconds`.
---@param seconds? number
---@return integer?
function Process:wait(seconds) end

---@alias klua.SignalName "HUP"|"INT"|"KILL"|"TERM"|"STOP"|"CONT"

---@param name klua.SignalName
function Process:signal(name) end

---Blocks when the child has left much unread, so it is for short messages.
---@param bytes string
---@return boolean sent
function Process:write(bytes) end

function Process:close_input() end

---Kills, reaps and closes the process. Does not use the loop, so it works in a finalizer.
function Process:kill() end

---As `kill`, but leaves a detached process running.
function Process:close() end

---Starts a program in a session of its own, without a shell. `argv[1]` is searched on PATH.
---@param argv string[]
---@param opts klua.SpawnOpts
---@return klua.Process
function sys.spawn(argv, opts) end

---A child with pipes. Closable: that kills its process group, unless it has ended by itself.
---@class klua.Child
local Child = {}

---Has the loop write this to stdin. Flush before sending more.
---@param bytes string
function Child:send(bytes) end

---Waits until the child has taken what was sent.
function Child:flush() end

---Closes stdin, once all is sent.
function Child:end_input() end

---Waits for some output, and may return nothing.
---@param deadline? number On the clock of `core.now`.
---@return string? piece
---@return "stdout"|"stderr"|nil stream
function Child:read(deadline) end

---The exit code, or 128 plus the signal, once it has ended and all its output is read.
---@return integer?
function Child:status() end

---Sends SIGTERM to its process group.
function Child:terminate() end

function Child:close() end

---As `spawn`, with a pipe for each stream.
---@param argv string[]
---@param opts { env?: string[], cwd?: string }
---@return klua.Child
function sys.start(argv, opts) end

---A connection that a port has taken. Closable; the peer gets a reset unless it was finished.
---@class klua.Connection
local Connection = {}

---Waits for bytes. Nil at the end.
---@return string? piece
---@return boolean was_reset
function Connection:read() end

---Waits until all is written.
---@param bytes string
---@return boolean is_written False if the peer has gone.
function Connection:write(bytes) end

---Whether the peer has all that was written, or has gone. A reset drops what it does not have.
---@return boolean
function Connection:is_delivered() end

---Tells the peer that nothing more will be written.
function Connection:finish() end

function Connection:close() end

---Closable.
---@class klua.Port
local Port = {}

---Waits for a connection. Nil once the port is closed.
---@return klua.Connection?
function Port:accept() end

function Port:close() end

---Listens on 127.0.0.1.
---@param port integer 0 for a free one.
---@return klua.Port
---@return integer port
function sys.listen(port) end

---Closing it restores the terminal.
---@class klua.Keyboard
local Keyboard = {}

---Waits for keys, and may return "". Nil once the terminal has gone.
---@param deadline number
---@return string?
function Keyboard:read(deadline) end

---Puts the terminal on stdin in raw mode.
---@return klua.Keyboard
function sys.take_keyboard() end

---What the host imposes on its scripts.
---@return boolean dry_run
---@return boolean read_only
function sys.guards() end

---Signals a process that is not our child.
---@param pid integer
---@param name klua.SignalName
---@return boolean sent
function sys.kill(pid, name) end

---@class klua.FetchOpts
---@field timeout? number Seconds for everything, redirects included; 60 by default.
---@field max_size? integer In bytes, after decompression; 64 MiB by default.
---@field ca? string PEM certificates to trust in place of the system's.
---@field token? string A bearer token. It is not sent after a redirect.

---Waits for the body of an HTTP(S) GET. Follows up to 10 redirects, but none from https to http,
---and honours the proxy variables. Raises Invalid for a bad URL, Unreachable, Timeout, NotFound for
---404, and Failed for any other status (see `code`) or past the size limit.
---@param url string
---@param opts? klua.FetchOpts
---@return string
function sys.fetch(url, opts) end

---@class klua.OutsideRequest: klua.FetchOpts
---@field name string What errors start with.
---@field method string
---@field headers string Lines that each end in "\n".
---@field origin_headers string More lines, until a redirect leads to another scheme, host or port.
---@field body? string
---@field stays boolean Redirects are not followed.

---As `fetch`, for any method, and no status raises. Raises OutcomeUnknown when a request that can
---change something was sent and got no answer.
---@param url string
---@param request klua.OutsideRequest
---@return integer status
---@return string headers Lines that each end in a NUL.
---@return string body
function sys.request(url, request) end

---Lets the present task, if it was cancelled, clean up for longer than usual.
---@param deadline number On the clock of `core.now`.
function sys.extend_grace(deadline) end

return sys
