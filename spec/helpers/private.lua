-- The function that loads one of klua's private modules.
require "klua"

return debug.getregistry()["klua.require"]
