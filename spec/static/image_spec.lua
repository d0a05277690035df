local helpers = require "spec.helpers"
local klua = require "klua"
local node = require "spec.helpers.node"

local NAME = "localhost/klua:spec"

local function make_image(name, archive, command)
  local script = helpers.root .. "/scripts/make-image"
  return helpers.run { script, command or helpers.build .. "/klua", name, archive }
end

describe("the image", function()
  local archive, layout, manifest, config

  local function path_of(descriptor)
    return layout .. "/blobs/" .. descriptor.digest:gsub(":", "/")
  end

  local function read_blob(descriptor)
    local bytes = helpers.read_file(path_of(descriptor))
    assert.equal(descriptor.digest, "sha256:" .. klua.sha256(bytes))
    assert.equal(descriptor.size, #bytes)
    return bytes
  end

  setup(function()
    archive, layout = helpers.temp_dir() .. "/image.tar", helpers.temp_dir()
    assert.same({ status = 0, stdout = "", stderr = "" }, make_image(NAME, archive))
    helpers.output { "tar", "-xf", archive, "-C", layout }
    local index = klua.json.decode(helpers.read_file(layout .. "/index.json"))
    manifest = klua.json.decode(read_blob(index.manifests[1]))
    config = klua.json.decode(read_blob(manifest.config))
  end)

  it("has only the command, the CA roots and a user who is not root", function()
    assert.equal(1, #manifest.layers)
    local layer = helpers.output({ "gzip", "-d" }, { stdin = read_blob(manifest.layers[1]) })
    assert.same({ "sha256:" .. klua.sha256(layer) }, config.rootfs.diff_ids)
    local listing = helpers.output({ "tar", "-t" }, { stdin = layer }):gsub("%S*/\n", "")
    assert.equal(
      "etc/group\netc/passwd\netc/ssl/certs/ca-certificates.crt\nusr/bin/klua\n",
      listing
    )
    assert.equal("65532:65532", config.config.User)
  end)

  it("is the same when it is made again, from a copy with another mode and time", function()
    local folder = helpers.temp_dir()
    helpers.output { "install", "-m", "700", helpers.build .. "/klua", folder .. "/copy" }
    make_image(NAME, folder .. "/again.tar", folder .. "/copy")
    helpers.output { "cmp", archive, folder .. "/again.tar" }
  end)

  node.it("runs as a locked-down pod, which reaches the API server", function()
    node.import_image(archive)
    local kube = node.client()
    local pod = node.pod(kube, {
      image = NAME,
      args = { "-e", "print(kube.context, kube:version().major) io.flush() klua.sleep(600)" },
      securityContext = { runAsNonRoot = true, readOnlyRootFilesystem = true },
    })
    helpers.eventually(function()
      local log = node.kubectl { "logs", "-n", kube.namespace, pod.metadata.name }
      return assert.equal("in-cluster\t1\n", log)
    end)
  end)

  it("is not written under a name that is none", function()
    local path = helpers.temp_dir() .. "/image.tar"
    for _, name in ipairs { "", "klua", "localhost/klua", 'localhost/klua:"', NAME .. "\nx" } do
      assert.matches("IMAGE must be HOST/NAME:TAG", make_image(name, path).stderr)
    end
    assert.is_false(helpers.exists(path))
  end)
end)
