---@meta

---A path as `klua.query` takes it, such as `"spec.containers[1].image"`, or a heading with a path or
---a function of the row, such as `{ "Owner", "metadata.labels.team" }`.
---@alias klua.Column string|[string, string|fun(row: any): any]

---@class klua.ShowOpts
---@field format? "table"|"wide"|"yaml"|"json"|"jsonl"|"name"|"csv" By default a table for a list of objects or of flat rows, and YAML for any other table. `wide` and `name` are as kubectl's; `jsonl` has a line for each row.
---@field columns? klua.Column[] In place of the default columns. For a list of objects, a name such as `"Age"` may also be one of kubectl's columns.
---@field full? boolean For a plan: new and deleted objects have their diffs too.

---Prints a value as the REPL does, but with every row. Secret values are masked and control
---characters escaped, in every format. For a table or CSV of objects it waits for
---the server's columns, and shows fewer when it cannot get them.
---@param value any
---@param opts? klua.ShowOpts
function klua.show(value, opts) end
