---@meta

---@class klua.Client
local Client = {}

---A pod's ref, or a workload or Service object.
---@alias klua.Target klua.Ref

---@class klua.ExecOpts
---@field namespace? string Default: the client's.
---@field container? string Default: the one that the pod's annotation names, or else its first.
---@field stdin? string|fun(): string? The input, or a function that gives pieces and then nil. Empty by default.
---@field on_line? fun(line: string) Gets each line of stdout as it comes, without its ending.
---@field stdout? fun(piece: string) Gets stdout as it comes.
---@field stderr? fun(piece: string) Gets stderr as it comes.
---@field tty? boolean Give the command a terminal. Without `stdin`, that is joined to yours if you have one.
---@field check? boolean With false, a status other than 0 is returned and does not raise.
---@field timeout? number Seconds. None by default.
---@field max_size? integer Bytes of a stream that is kept, or of one line. 256 MiB by default.
---@field dry_run? "skip" A dry run or a plan lists the call and leaves it out, in place of raising `ReadOnly`.

---Runs a program in a container, with no shell, and waits until it has ended. Raises `Failed` unless the
---status is 0, and `OutcomeUnknown` if the stream ends before the status has come. After a `Timeout` or a
---cancellation the program may still be running.
---@param target klua.Target
---@param argv (string|number)[] The program and its arguments.
---@param opts? klua.ExecOpts
---@return klua.RunResult
function Client:exec(target, argv, opts) end

---@class klua.ForwardOpts
---@field namespace? string Default: the client's.
---@field local_port? integer Default: a free one.
---@field timeout? number Seconds for this call, for each connection to reach a pod, and for the reply to a client that has ended its input.

---A port on 127.0.0.1 that leads to a pod. Closable.
---@class klua.Forward
---@field port integer The local port.
---@field url string `http://127.0.0.1:PORT`
local Forward = {}

---Stops listening, and resets the connections that are open.
function Forward:close() end

---Forwards a local port until it is closed or the script ends. Each connection to a workload or Service
---goes to a pod that is ready. One that fails is reset, with a warning, and the others go on.
---@param target klua.Target
---@param port integer|string A number or a name: of the Service's port if the target is one, or else of the pod's.
---@param opts? klua.ForwardOpts
---@return klua.Forward
function Client:forward(target, port, opts) end
