local crd = require("klua").crd

return crd {
  group = "example.com",
  kind = "Website",
  spec = { title = crd.string { required = true }, text = crd.string() },
  status = {
    configMap = crd.string(),
    observedGeneration = crd.integer(),
    conditions = crd.conditions(),
  },
}
