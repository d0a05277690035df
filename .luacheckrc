std = "lua54"
max_line_length = 100

-- Stubs declare functions without bodies, and the command's globals.
files["lua/meta"] = {
  globals = { "klua", "kube" },
  ignore = { "21[12]", "241" },
  max_comment_line_length = false, -- an annotation cannot be wrapped
}
files["samples"] = { read_globals = { "klua", "kube" } }
files["samples/controller/website_spec.lua"] = { std = "+busted" }
files["spec"] = { std = "+busted" }
files["spec/bench"] = { read_globals = { "klua", "kube" } }
