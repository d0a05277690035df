---@meta
-- What the files of `klua types` build on.

-- Extending `any` lets klua.null stand in a field of any type.
---@class klua.Null: any

---`metadata` as a script writes it.
---@class klua.MetadataInput: table
---@field name? string Unique in its namespace.
---@field generateName? string In place of `name`: a prefix, to which the server adds a unique end.
---@field namespace? string In place of the client's.
---@field labels? table<string, string> What selectors match.
---@field annotations? table<string, string> Free text.
---@field finalizers? string[] What has to finish before the object goes.
---@field ownerReferences? table[] The objects whose deletion deletes this one.
---@field [string] any
