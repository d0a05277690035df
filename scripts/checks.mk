# Specs and linters.

SPECS ?=
BUSTED_FLAGS ?=

.PHONY: test

test: all
	@KLUA_BUILD=$(abspath $(BUILD)) $(LUA) scripts/busted.lua $(BUSTED_FLAGS) $(SPECS)
