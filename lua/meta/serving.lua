---@meta

---What a handler is asked.
---@class klua.ServeRequest
---@field method string Such as `GET`.
---@field path string Without the query, and with `%` escapes decoded. It may hold `..`.
---@field target string The path and the query, as they were sent.
---@field query table<string, string> Decoded. Of a repeated name, the first value.
---@field headers table<string, string> By lower-case name. Repeats are joined with `, `.
---@field body string Empty when there is none.
---@field json? any The decoded body, if its content type says JSON and it is.

---Returns a status, a body (text, or a table for JSON) and headers. It runs as a task, so it may wait.
---@alias klua.ServeHandler fun(request: klua.ServeRequest): integer, (string|table)?, table?

---A server's certificate and key: each as a file or as text.
---@class klua.ServeTls
---@field cert_file? string The PEM certificate, and then its chain. Each new connection sees a change.
---@field key_file? string The PEM key.
---@field cert? string PEM text, in place of `cert_file`.
---@field key? string PEM text, in place of `key_file`.

---@class klua.ServeOpts
---@field routes table<string, klua.ServeHandler> By `"/path"`, `"/folder/*"` or `"POST /path"`.
---@field address? string|integer Such as `":8080"`, which is on loopback, or `"0.0.0.0:8080"`. By default a free port on loopback.
---@field tls? klua.ServeTls|fun(): string, string Serves HTTPS. A function gives the certificate and the key, for each connection.
---@field timeout? number Seconds for a handler, and again for sending its reply. 30 by default.
---@field read_timeout? number Seconds for a request to arrive. 10 by default.
---@field idle_timeout? number Seconds that a connection is kept between requests. 120 by default.
---@field max_size? integer Bytes of a request's body. 8 MiB by default.
---@field max_connections? integer More have to wait. 256 by default.

---A running HTTP server. Closable. It ends with the script.
---@class klua.Server
---@field port integer The port that it listens on.
---@field url string Such as `http://127.0.0.1:8080`.
local Server = {}

---Frees the port, and does not wait. Requests that have begun get 3 s to be answered.
function Server:close() end

---Waits until the server is closed and its requests are answered. Ctrl-C or SIGTERM closes it.
function Server:wait() end

---Starts an HTTP server, which answers whenever the script waits. Raises `Failed` if the address is
---taken.
---@param opts klua.ServeOpts
---@return klua.Server
function klua.serve(opts) end
