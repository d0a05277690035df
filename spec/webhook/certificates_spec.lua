local helpers = require "spec.helpers"
local klua = require "klua"
local webhooks = require "spec.helpers.webhooks"
local widgets = require "spec.helpers.widgets"

local certificates = helpers.private "klua.webhook.certificates"

local function refuse()
  return "never"
end

local function is_denied(R)
  local _, err = pcall(R.create, R, { metadata = { name = "a" } }, { dry_run = true })
  return (err.message or ""):find "denied the request: never" ~= nil, err.message
end

local function await(condition)
  local deadline = os.time() + 60
  while not condition() do
    assert(os.time() < deadline, "it did not come about")
    klua.sleep(0.02)
  end
end

local function served_by(webhook)
  local result = klua.run { "openssl", "s_client", "-connect", "127.0.0.1:" .. webhook.port }
  return klua.certificate(result.stdout).fingerprint
end

---A namespace of its own, in which a Service leads to a port on loopback.
local function new_site(R)
  local kube, port = R.client, helpers.free_port()
  local site = { name = kube.namespace, configuration = kube.namespace .. "." .. kube.namespace }
  kube:resource("v1/Service"):create {
    metadata = { name = site.name },
    spec = { type = "ExternalName", externalName = "localhost" },
  }
  helpers.defer(function()
    local left = webhooks.configuration(kube, "Validating", site.configuration)
    return left and kube:delete(left)
  end)

  ---The API server calls the replica that has the address `port`.
  function site.options(more)
    local opts = { resource = R, validate = refuse, keep = true, name = site.name, address = port }
    opts.namespace, opts.service = kube.namespace, { port = port }
    return helpers.private("klua.base.options").merge(opts, more or {})
  end

  function site.trusted()
    local config = webhooks.configuration(kube, "Validating", site.configuration).webhooks[1]
    local first = klua.certificate(klua.base64.decode(config.clientConfig.caBundle))
    local trusted = { [first.fingerprint] = true }
    for _, other in ipairs(first.chain) do
      trusted[other.fingerprint] = true
    end
    return trusted
  end
  return site
end

describe("a webhook that is kept", function()
  it("has replicas that start at once agree on one certificate", function()
    local Widget = widgets.shared()
    local site = new_site(Widget)
    local replicas = klua.map(
      { {}, { address = 0 }, { address = 0 }, { address = 0 } },
      function(more)
        return webhooks.start(site.options(more))
      end
    )
    local secret = Widget.client:resource("v1/Secret"):get(site.name)
    local stored = klua.certificate(klua.base64.decode(secret.data["tls.crt"]))
    assert.same({ site.configuration .. ".svc" }, stored.names)
    assert.same({ [stored.fingerprint] = true }, site.trusted())
    for _, replica in ipairs(replicas) do
      assert.equal(stored.fingerprint, served_by(replica))
    end
    await(function()
      return is_denied(Widget)
    end)
    replicas[1]:close()
    local left = webhooks.configuration(Widget.client, "Validating", site.configuration)
    assert.equal("Fail", left.webhooks[1].failurePolicy)
  end)

  it("serves nothing that is not trusted while it renews, or once its Secret is deleted", function()
    local Widget = widgets.shared()
    local site, Secret = new_site(Widget), Widget.client:resource "v1/Secret"
    local now = os.time()
    local old = certificates.issue({ site.configuration .. ".svc" }, now - 998, now + 1000)
    Secret:create {
      metadata = { name = site.name, annotations = { ["klua/certificate-format"] = "1" } },
      stringData = { ["tls.crt"] = old.cert, ["tls.key"] = old.key },
    }
    local replicas = {
      webhooks.start(site.options { certificate_lifetime = 100 }),
      webhooks.start(site.options { certificate_lifetime = 100, address = 0 }),
    }
    await(function()
      return is_denied(Widget)
    end)
    local function await_other_than(former)
      local served = {}
      await(function()
        local trusted = site.trusted()
        for i, replica in ipairs(replicas) do
          served[i] = served_by(replica)
          assert.is_true(trusted[served[i]])
        end
        assert.is_true(is_denied(Widget))
        return served[1] ~= former and served[1] == served[2]
      end)
      return served[1]
    end
    local renewed = await_other_than(klua.certificate(old.cert).fingerprint)
    Secret:delete(site.name)
    await_other_than(renewed)
  end)

  it("starts with the previous certificate while the new one is young", function()
    local Widget = widgets.shared()
    local site = new_site(Widget)
    local old =
      certificates.issue({ site.configuration .. ".svc" }, os.time() - 2000, os.time() + 1000)
    Widget.client:resource("v1/Secret"):create {
      metadata = { name = site.name, annotations = { ["klua/certificate-format"] = "1" } },
      stringData = { ["tls.crt"] = old.cert, ["tls.key"] = old.key },
    }
    local served = served_by(webhooks.start(site.options()))
    assert.equal(klua.certificate(old.cert).fingerprint, served)
    local trusted = site.trusted()
    assert.is_true(trusted[served])
    assert.equal(2, #helpers.private("klua.base.values").sorted_keys(trusted))
  end)

  it("stops trusting a certificate when it expires", function()
    local expired = certificates.issue({ "a.test" }, os.time() - 20, os.time() - 10).cert
    local valid = certificates.issue({ "::1" }, os.time(), os.time() + 1000).cert
    local bundle = certificates.add_to_bundle(klua.base64.encode(expired .. valid), valid)
    assert.equal(valid, klua.base64.decode(bundle))
  end)

  it("leaves another's Secret alone, and registers no Service that is missing", function()
    local Widget = widgets.shared()
    local site = new_site(Widget)
    Widget.client
      :resource("v1/Secret")
      :create { metadata = { name = site.name }, stringData = { a = "b" } }
    helpers.raises("Conflict", function()
      webhooks.start(site.options())
    end, "did not write")
    helpers.raises("Config", function()
      webhooks.start(site.options { service = "absent" })
    end, "does not exist")
    assert.is_nil(webhooks.configuration(Widget.client, "Validating", site.configuration))
  end)

  it("takes files, follows them, and registers their authority", function()
    local Widget = widgets.shared()
    local site = new_site(Widget)
    local names = "DNS:" .. site.configuration .. ".svc"
    local first, second = helpers.certificate("first", names), helpers.certificate("second", names)
    local folder = helpers.temp_dir { crt = first.cert, key = first.key }
    local tls = {
      cert_file = folder .. "/crt",
      key_file = folder .. "/key",
      ca_file = helpers.ca().cert_file,
    }
    local webhook = webhooks.start(site.options { tls = tls, certificate_lifetime = 10 })
    await(function()
      return is_denied(Widget)
    end)
    helpers.write_file(tls.cert_file, second.cert)
    helpers.write_file(tls.key_file, second.key)
    await(function()
      return served_by(webhook) == klua.certificate(second.cert).fingerprint
    end)
    webhook:close()
    tls.ca_file = nil
    webhooks.start(site.options { tls = tls })
    assert.same({ [klua.certificate(helpers.ca().cert).fingerprint] = true }, site.trusted())
    assert.is_nil(Widget.client:resource("v1/Secret"):find(site.name))
  end)

  it("takes out the hooks that an earlier version of the script had", function()
    local Widget = widgets.shared()
    local site = new_site(Widget)
    webhooks.start(site.options { mutate = refuse }):close()
    webhooks.start(site.options())
    local emptied = webhooks.configuration(Widget.client, "Mutating", site.configuration)
    Widget.client:delete(emptied)
    assert.is_nil(emptied.webhooks)
  end)

  it("only serves when told not to register, so it can be read-only", function()
    local Widget = widgets.shared()
    local pair = helpers.certificate "first"
    local webhook = webhooks.start {
      resource = Widget,
      client = Widget.client:with { read_only = true },
      validate = refuse,
      register = false,
      address = 0,
      tls = { cert_file = pair.cert_file, key_file = pair.key_file },
    }
    local function post(review)
      local url = ("https://127.0.0.1:%d/validate.widgets.%s"):format(webhook.port, Widget.group)
      return klua.http { url = url, json = review, ca_file = helpers.ca().cert_file, check = false }
    end
    local response = post({ kind = "AdmissionReview", request = { uid = "1" } }).json.response
    assert.same(
      { "1", false, "never" },
      { response.uid, response.allowed, response.status.message }
    )
    assert.same({ 400, 400 }, { post("text").status, post({ request = { uid = "1" } }).status })
  end)

  it("runs with no more than it says it needs, and spares its own namespace", function()
    local kube = helpers.client()
    local V1, Alpha = webhooks.install_database(kube)
    local site, user = new_site(V1), helpers.unique()
    local function pair(client, more)
      more.resource, more.convert = client:resource(V1), load("return " .. webhooks.CONVERT)()
      local maps =
        { resource = client:resource "v1/ConfigMap", labels = { [user] = "" }, validate = refuse }
      return site.options(more), klua.webhook(maps)
    end
    local opts, other = pair(kube, { address = ":9443" })
    local needs = klua.webhook(opts):needs({ selector = { app = "a" } }, other)
    local service = table.remove(needs.objects, 1)
    assert.same(
      { { app = "a" }, 9443 },
      { service.spec.selector, service.spec.ports[1].targetPort }
    )
    kube:apply(needs.objects)
    for kind, rules in pairs { Role = needs.rules, ClusterRole = needs.cluster_rules } do
      local rbac = "rbac.authorization.k8s.io/v1/"
      kube:resource(rbac .. kind):create { metadata = { name = user }, rules = rules }
      kube:resource(rbac .. kind .. "Binding"):create {
        metadata = { name = user },
        roleRef = { kind = kind, name = user },
        subjects = { { kind = "User", name = user } },
      }
    end
    local limited = kube:with { as = user }
    await(function()
      return limited:can("get", "crd", { name = "databases." .. V1.group })
        and limited:can("get", "secrets", { name = site.name })
    end)
    V1:create { metadata = { name = "b" }, spec = { storage = { size = 3 } } }
    webhooks.start(pair(limited, {}))
    helpers.defer(function()
      local none = { spec = { conversion = { strategy = "None", webhook = klua.null } } }
      kube:resource("crd"):patch("databases." .. V1.group, none)
    end)
    await(function()
      return is_denied(V1) and Alpha:get("b").spec.size == 3
    end)
    local map = { metadata = { name = "a", labels = { [user] = "" } } }
    assert.truthy(kube:resource("v1/ConfigMap"):create(map))
    helpers.raises("Forbidden", function()
      helpers.client():resource("v1/ConfigMap"):create(map)
    end, "never")
  end)
end)
