-- Where a webhook's certificate comes from: a Secret that all replicas share, memory, or files.
--
-- klua's own are self-signed, and the API server is told to trust each until it expires. A replica
-- serves a new one only once it has seen that done, so a renewal needs no agreement among them.
local clock = require "klua.native.clock"
local crypto = require "klua.base.crypto"
local errors = require "klua.base.errors"
local identity = require "klua.system.serve.identity"
local json = require "klua.native.json"
local manifests = require "klua.webhook.manifests"
local native = require "klua.native.certificate"
local native_serve = require "klua.native.serve"
local sites = require "klua.webhook.site"
local sys = require "klua.native.sys"
local upsert = require("klua.webhook.upsert").upsert
local values = require "klua.base.values"

local certificates = {}

local FORMAT_ANNOTATION, FORMAT = "klua/certificate-format", "1"
-- For an API server whose clock is behind.
local BACKDATING = 3600
local LONGEST_INTERVAL = 60
local PEM_BLOCK = "%-%-%-%-%-BEGIN CERTIFICATE%-%-%-%-%-[^-]*%-%-%-%-%-END CERTIFICATE%-%-%-%-%-"

---@class klua.Pair
---@field cert string
---@field key string
---@field trust? string What the API server has to trust for it. Nil when others see to that.

---Gives the newest pair. The second, if any, is older and safer to start with.
---@alias klua.PairSource fun(): klua.Pair, klua.Pair?

---Seconds between looks at the source, and so between trusting a certificate and serving it.
---@param site klua.Site
---@return number
function certificates.interval(site)
  return math.min(LONGEST_INTERVAL, site.lifetime / 100)
end

---@param names string[]
---@param issued_at number
---@param expires_at number
---@return klua.Pair
function certificates.issue(names, issued_at, expires_at)
  local key, typed = sys.new_key(), {}
  for i, name in ipairs(names) do
    typed[i] = ((name:find "^[%d.]+$" or name:find ":") and "IP:" or "DNS:") .. name
  end
  local cert = native.self_signed {
    key = key,
    -- Some clients look up what they trust by its subject alone.
    common_name = "klua webhook " .. crypto.random(12),
    names = table.concat(typed, ","),
    not_before = math.floor(issued_at) - BACKDATING,
    not_after = math.ceil(expires_at),
  }
  return { cert = cert, key = key, trust = cert }
end

---@param cert string
---@return klua.Certificate? facts Nil when it is damaged or has expired.
local function read_valid(cert)
  local facts = errors.catch("Invalid", crypto.certificate, cert)
  return facts and facts.not_after > clock.wall() and facts or nil
end

---A caBundle with these certificates too, and without those that have expired.
---@param bundle? string In base64, as is the result.
---@param trust string
---@return string
function certificates.add_to_bundle(bundle, trust)
  local all = (json.decode_base64(bundle or "") .. trust):gsub("\r", "")
  local kept = values.filter(values.distinct(values.matches(all, PEM_BLOCK)), read_valid)
  return json.encode_base64(table.concat(kept, "\n") .. "\n")
end

---@param data table Of the Secret.
---@param stem "tls"|"previous"
---@return klua.Pair?
---@return klua.Certificate?
local function usable_pair(data, stem)
  local cert = json.decode_base64(data[stem .. ".crt"] or "")
  local key = json.decode_base64(data[stem .. ".key"] or "")
  local facts = read_valid(cert)
  if facts and errors.catch("Invalid", native_serve.identity, cert, key) then
    return { cert = cert, key = key, trust = cert }, facts
  end
end

---@param facts? klua.Certificate
---@param site klua.Site
---@return boolean
local function is_for(facts, site)
  return facts ~= nil and values.position(facts.names, sites.server_name(site)) ~= nil
end

---Leaves the data alone until half of the certificate's life is over.
---@param data table
---@param site klua.Site
local function renew(data, site)
  local _, facts = usable_pair(data, "tls")
  local now = clock.wall()
  if
    facts
    and is_for(facts, site)
    and 2 * now < facts.not_before + BACKDATING + facts.not_after
  then
    return
  end
  -- The old names stay, or replicas that disagree on the name would replace it in turn for ever.
  local names =
    values.distinct { sites.server_name(site), table.unpack(facts and facts.names or {}) }
  local pair = certificates.issue(names, now, now + site.lifetime)
  data["previous.crt"], data["previous.key"] = facts and data["tls.crt"], facts and data["tls.key"]
  data["tls.crt"], data["tls.key"] = json.encode_base64(pair.cert), json.encode_base64(pair.key)
end

---@param secret table
---@param site klua.Site
local function claim(secret, site)
  local format = values.dig(secret, "metadata", "annotations", FORMAT_ANNOTATION)
  if format ~= FORMAT and (format or next(secret.data or {})) then
    local message = "the Secret %s/%s holds data that this klua did not write; give the webhook "
      .. "another 'name', or the option 'tls'"
    errors.raise("Conflict", message, site.namespace, site.name)
  end
  secret.metadata.annotations = secret.metadata.annotations or {}
  secret.metadata.annotations[FORMAT_ANNOTATION] = FORMAT
  secret.data = secret.data or {}
end

---@param data table
---@param site klua.Site
---@return klua.Pair newest
---@return klua.Pair? previous While API servers may not have heard of the newest.
local function pairs_in(data, site)
  local newest, facts = usable_pair(data, "tls")
  local age = clock.wall() - (assert(facts).not_before + BACKDATING)
  if age < 1 + 2 * certificates.interval(site) then
    local previous, previous_facts = usable_pair(data, "previous")
    return assert(newest), is_for(previous_facts, site) and previous or nil
  end
  return assert(newest)
end

---@param tls klua.WebhookTls
---@return klua.Pair
local function read_files(tls)
  local pair = { cert = identity.read_pem(tls.cert_file), key = identity.read_pem(tls.key_file) }
  identity.of(pair.cert, pair.key, tls.cert_file)
  pair.trust = tls.ca_file and identity.read_pem(tls.ca_file)
  if pair.trust and not values.filter(values.matches(pair.trust, PEM_BLOCK), read_valid)[1] then
    errors.invalid("%s holds no PEM certificate that is still valid", tls.ca_file)
  end
  return pair
end

---@param site klua.Site
---@param client klua.Client
---@return klua.PairSource
function certificates.source(site, client)
  local in_memory = {}
  return function()
    if site.tls then
      return read_files(site.tls)
    elseif not site.is_kept then
      renew(in_memory, site)
      return pairs_in(in_memory, site)
    end
    local stored = upsert(client, manifests.secret(site), function(secret)
      claim(secret, site)
      renew(secret.data, site)
    end)
    return pairs_in(stored.data, site)
  end
end

return certificates
