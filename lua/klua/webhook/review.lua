-- What admission and conversion share: the envelope of a review, and running a script's function.
local attempt = require("klua.system.serve.attempt").attempt
local core = require "klua.native.core"
local errors = require "klua.base.errors"
local text = require "klua.base.text"
local values = require "klua.base.values"

local review = {}

---For the client, to whom a line of the script means nothing.
---@param err any
---@return string
local function message_of(err)
  return errors.reason(err) and err.message or (tostring(err):gsub("^[^\n]-:%d+: ", "", 1))
end

---@param hook klua.Hook
---@param kind string Of the review.
---@param answer fun(request: table): table Gives the response, without its uid.
---@param refuse fun(message: string): table The response when that raises or takes too long.
---@return klua.ServeHandler
function review.handler(hook, kind, answer, refuse)
  return function(http_request)
    local asked = http_request.json
    local uid = values.dig(asked, "request", "uid")
    if type(uid) ~= "string" or asked.kind ~= kind then
      return 400, ("expected the JSON of a %s\n"):format(kind)
    end
    local outcome, response = attempt(core.now() + hook.own.timeout, answer, asked.request)
    if outcome ~= "returned" then
      local cause = outcome == "raised" and response
        or ("%s took longer than %g s"):format(hook.verb, hook.own.timeout)
      core.warn(("the webhook %s failed: %s"):format(hook.name, tostring(cause)))
      response = refuse(text.printable(message_of(cause)))
    end
    response.uid = uid
    return 200, { apiVersion = asked.apiVersion, kind = kind, response = response }
  end
end

return review
