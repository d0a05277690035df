# The benchmark. docs/performance.md explains it.

OBJECTS ?= 10000
ROUNDS ?= 3
MORE_OBJECTS ?=
# Some of the sections that spec/bench/run.lua lists.
ONLY ?=

.PHONY: bench

$(BUILD)/measure: spec/bench/measure.c
	@mkdir -p $(@D)
	$(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) -O2 $< -o $@

bench: $(if $(filter start,$(or $(ONLY),start)),static)
	@$(SETUP) build cluster bench --packages-only
	@$(MAKE) -s $(SUBMAKE_FLAGS) all $(BUILD)/measure
	@$(SETUP) cluster bench
	@PATH="$${XDG_CACHE_HOME:-$$HOME/.cache}/klua/tools/peers/bin:$$PATH" \
		$(BUILD)/klua spec/bench/run.lua $(BUILD) $(OBJECTS) $(ROUNDS) '$(MORE_OBJECTS)' $(ONLY)
