local crd = require("klua").crd

local image = crd.string { default = "busybox:1" }
local count = crd.integer { minimum = 1, default = 1 }

return crd {
  group = "samples.example.com",
  kind = "Database",
  status = { secret = crd.string(), conditions = crd.conditions() },
  versions = {
    { name = "v1alpha1", spec = { image = image, size = count } },
    {
      name = "v1",
      storage = true,
      spec = { image = image, replicas = count, user = crd.string { default = "app" } },
    },
  },
}
