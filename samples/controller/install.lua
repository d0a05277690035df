-- Installs the type that controller.lua needs.
local website_type = require "website_type"

klua.args { "Install the Website type." }

kube:install(website_type)
print "installed the Website type"
