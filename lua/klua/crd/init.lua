-- klua.crd: called, it makes a Crd; its fields are the helpers of the short form.
local define = require "klua.crd.define"
local fields = require "klua.crd.fields"
local options = require "klua.base.options"

return setmetatable(options.merge(fields.helpers), {
  __call = function(_, definition)
    return (define.crd(definition))
  end,
})
