# The generated page of the manual.

.PHONY: reference

reference: $(BUILD)/klua.so
	LUA_CPATH_5_4='$(BUILD)/?.so' $(LUA) scripts/reference.lua > $(BUILD)/reference.md
	cp $(BUILD)/reference.md docs/reference.md
