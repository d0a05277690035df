-- Installs the Website type. Given an image that has the klua command, it also deploys
-- controller.lua:  klua samples/controller/install.lua [IMAGE]
local args = klua.args {
  "Install the Website type.",
  { "[IMAGE]", help = "an image with klua, to deploy the controller too" },
}
local crd = klua.crd

kube:install {
  group = "example.com",
  kind = "Website",
  spec = { title = crd.string { required = true }, text = crd.string() },
  status = {
    configMap = crd.string(),
    observedGeneration = crd.integer(),
    conditions = crd.conditions(),
  },
}
print "installed the Website type"

local function read(name)
  local file <close> = assert(io.open((arg[0]:match "^.*/" or "") .. name))
  return file:read "a"
end

if args.image then
  for _, obj in ipairs(klua.yaml.decode_all(read "deploy.yaml")) do
    if obj.kind == "ConfigMap" then
      obj.data = { ["controller.lua"] = read "controller.lua" }
    elseif obj.kind == "Deployment" then
      obj.spec.template.spec.containers[1].image = args.image
    end
    kube:apply(obj)
    print(("applied %s %s"):format(obj.kind, obj.metadata.name))
  end
end
