---@meta

---@class klua
---@field fs klua.fs Files and folders.

---Under a dry run: `"run"` says that the call changes nothing, so it is made, as it is when the script
---is read-only; `"skip"` lists it and leaves it out. Without either it raises `ReadOnly`.
---@alias klua.OutsideDryRun "run"|"skip"

---@class klua.RunOpts
---@field stdin? string|fun(): string? The input, or a function that gives pieces and then nil. Empty by default.
---@field on_line? fun(line: string) Gets each line of stdout as it comes, without its ending.
---@field stdout? fun(piece: string) Gets stdout as it comes.
---@field stderr? fun(piece: string) Gets stderr as it comes.
---@field env? table<string, string|number|false> Added to the environment; false removes a variable.
---@field cwd? string The folder to run in.
---@field check? boolean With false, a status other than 0 is returned and does not raise.
---@field timeout? number Seconds. None by default.
---@field max_size? integer Bytes of a stream that is kept, or of one line. 256 MiB by default.
---@field dry_run? klua.OutsideDryRun What a dry run does with this call: `"run"` or `"skip"`.

---How a program ended.
---@class klua.RunResult
---@field status integer The exit code, or 128 plus the signal.
---@field stdout? string Absent when a function took it.
---@field stderr? string Absent when a function took it.
---@field skipped? boolean True when a dry run left the call out.

---Runs a program, with no shell, and waits until it has ended and its output is closed. Raises `Failed`
---unless the status is 0, and `Timeout`. On a timeout or a cancellation, its process group gets SIGTERM,
---and 2 s later SIGKILL.
---@param argv (string|number)[] The program, which is searched on PATH, and its arguments.
---@param opts? klua.RunOpts
---@return klua.RunResult
function klua.run(argv, opts) end

---@class klua.HttpOpts
---@field url string Starts with `http://` or `https://`.
---@field method? string GET by default, and POST when there is a body.
---@field headers? table<string, string|number|string[]> An array repeats its name.
---@field query? table<string, string|number|boolean|any[]> Escaped, and added to the URL's own.
---@field body? string Sent as it is.
---@field json? any Sent as JSON, in place of `body`.
---@field ca_file? string PEM certificates to trust in place of the system's.
---@field check? boolean With false, a status of 400 or more is returned and does not raise.
---@field follow_redirects? boolean With false, a redirect is the result.
---@field timeout? number Seconds, redirects included. 60 by default.
---@field max_size? integer Bytes of the reply, after decompression. 64 MiB by default.
---@field dry_run? klua.OutsideDryRun What a dry run does with this call: `"run"` or `"skip"`.

---A server's reply.
---@class klua.HttpResult
---@field status integer The HTTP status; 0 when the call was skipped.
---@field headers table<string, string> By lower-case name. Repeats are joined with `, `.
---@field body string Decompressed.
---@field json? any The decoded body, if its content type says JSON and it is.
---@field skipped? boolean True when a dry run left the call out.

---Sends one request to a server other than the cluster, whose credentials it never has, and waits for the
---reply. Raises `NotFound` for 404, `Failed` for any other status from 400, `Unreachable` and `Timeout`;
---or `OutcomeUnknown`, when a request that can change something was sent and got no answer.
---@param opts klua.HttpOpts|string A string is a URL to get.
---@return klua.HttpResult
function klua.http(opts) end

---A compiled regular expression. Its captures are its groups, or the whole match if it has none; a
---group that took no part is false. A search that backtracks without end raises `Failed`.
---@class klua.Regex
local Regex = {}

---Whether it matches anywhere in the text.
---@param text string
---@return boolean
function Regex:test(text) end

---The captures of the first match, or nil.
---@param text string
---@return any ...
function Regex:match(text) end

---An iterator over the captures of each match.
---@param text string
---@return fun(): string, ...
function Regex:gmatch(text) end

---Replaces each match, as `string.gsub` does. In a string, `%1` is the first capture and `%0` the match.
---@param text string
---@param replacement string|table|function
---@param most? integer How many to replace.
---@return string text
---@return integer count
function Regex:gsub(text, replacement, most) end

---The parts between the matches, empty ones included.
---@param text string
---@param most? integer How many parts. The last holds the rest.
---@return string[]
function Regex:split(text, most) end

---Compiles a PCRE2 expression, for UTF-8 text. Flags go inside it, as `(?i)`. Raises `Invalid`.
---@param pattern string
---@return klua.Regex
function klua.re(pattern) end

---Letters and digits from a secure source, fit for a password.
---@param length integer
---@return string
function klua.random(length) end

---The SHA-256 hash, in lower-case hexadecimal.
---@param bytes string
---@return string
function klua.sha256(bytes) end

---What an X.509 certificate says.
---@class klua.Certificate
---@field subject string Such as `CN=web,O=Example`.
---@field common_name? string The subject's CN.
---@field issuer string In the same form as `subject`.
---@field names string[] Its alternative names: hosts, IP addresses, URIs and e-mail addresses.
---@field not_before integer Seconds since 1970.
---@field not_after integer When it expires, in seconds since 1970.
---@field serial string In hexadecimal.
---@field fingerprint string Its SHA-256 hash, in hexadecimal.
---@field is_ca boolean Whether it may sign others.
---@field chain? klua.Certificate[] On the first of a text: those that follow it.

---Reads the first certificate of PEM text, and verifies nothing. Raises `Invalid`.
---@param pem string
---@return klua.Certificate
function klua.certificate(pem) end

---Sets the member that `klua.dig` would read, and creates the missing tables on the way. The last
---argument is the value; nil removes the member. Raises `Invalid` when a step is not a table, or a
---position would leave a gap.
---@generic T: table
---@param t T
---@param ... any The keys, and then the value.
---@return T
function klua.set(t, ...) end

---@class klua.ReadFileOpts
---@field max_size? integer In bytes. 256 MiB by default.

---@class klua.ModeOpts
---@field mode? string|integer Permissions in octal digits, such as `"600"`.

---@class klua.TempDirOpts
---@field keep? boolean Leaves the folder when the program ends.

---What the system refuses raises `Failed`, with the path and the cause.
---@class klua.fs
local fs = {}

---The bytes of a file.
---@param path string
---@param opts? klua.ReadFileOpts
---@return string
function fs.read(path, opts) end

---Creates or replaces a file in one step, so a reader never sees half of it. A file that exists keeps
---its mode, unless one is given, and a link to one is followed.
---@param path string
---@param content string
---@param opts? klua.ModeOpts
function fs.write(path, content, opts) end

---The files and folders that match, sorted. `**` is any run of folders. Hidden names match only a
---step that starts with a dot.
---@param pattern string With `*`, `?`, `[a-z]` and `**`.
---@return string[]
function fs.glob(pattern) end

---Creates a folder and its missing parents. One that exists is left as it is.
---@param path string
---@param opts? klua.ModeOpts
function fs.mkdir(path, opts) end

---Whether there is a file or a folder at the path. Links are followed.
---@param path string
---@return boolean
function fs.exists(path) end

---Removes a file, a link, or a folder with all that it holds, if it is there. Raises `Invalid` for a
---path that ends in `/`, `.` or `..`.
---@param path string
function fs.remove(path) end

---Creates a folder that only this user may read, and returns its path. It is removed when the program
---ends.
---@param opts? klua.TempDirOpts
---@return string
function fs.temp_dir(opts) end
