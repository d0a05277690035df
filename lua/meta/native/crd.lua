---@meta klua.native.crd
-- Private: the Crd userdata (bindings/cluster/crd.c).

---It also holds the Crd's public fields.
---@class klua.CrdState
---@field name string
---@field group string
---@field version string
---@field api_version string
---@field kind string
---@field plural string
---@field namespaced boolean
---@field manifest table Never changed.
---@field versions table<string, table> The manifest's, by name.
---@field storage string The name of the storage version.
---@field schemas table<string, klua.Schema> By version, each made at first use.
---@field warned table<string, true> The deprecated versions that were warned of.

local crd = {}

---@param state klua.CrdState
---@return klua.Crd
function crd.new(state) end

---@param value any
---@return boolean
function crd.is(value) end

---Raises Invalid for anything but a Crd.
---@param value klua.Crd
---@return klua.CrdState
function crd.state(value) end

---What discovery says of a type. The lists are words, as in runtime/kube/discovery/discovery.h.
---@class klua.TypeDescription
---@field group string
---@field version string
---@field kind string
---@field plural string
---@field namespaced boolean
---@field verbs? string
---@field short_names? string
---@field categories? string
---@field subresources? string

---A Resource for a type that the server does not serve yet. Asks nothing.
---@param client klua.Client
---@param type klua.TypeDescription
---@return klua.Resource
function crd.unserved_resource(client, type) end

---Updates the Resource in place.
---@param R klua.Resource
---@param type klua.TypeDescription
---@return klua.Resource
function crd.retype(R, type) end

return crd
