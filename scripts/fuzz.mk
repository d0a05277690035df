# The libFuzzer targets of spec/fuzz/, one after the other. What they learn and what they find stays
# in build/fuzz/. To repeat a find: build/fuzz/fuzz-TARGET FILE.

FUZZ_SECONDS ?= 180
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard spec/fuzz/*.c)))

.PHONY: fuzz fuzz-all

fuzz:
	@$(SETUP) build fuzz
	@$(MAKE) -s $(SUBMAKE_FLAGS) fuzz-all BUILD='$(BUILD)/fuzz' CC=clang \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link -D__SANITIZE_ADDRESS__'

fuzz-all: $(FUZZ_TARGETS:%=$(BUILD)/fuzz-%)
	@for target in $(FUZZ_TARGETS); do \
		mkdir -p $(BUILD)/corpus/$$target; \
		log=$(BUILD)/$$target.log; \
		$(BUILD)/fuzz-$$target -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
			-dict=spec/fuzz/words.dict -artifact_prefix=$(BUILD)/$$target- \
			$(BUILD)/corpus/$$target spec/fuzz/seeds/$$target 2> $$log || { tail -n 60 $$log; exit 1; }; \
		echo "$$target: $$(tail -n 1 $$log)"; \
	done

$(BUILD)/fuzz-kubeconfig: FUZZ_WRAPPED = buffer_add_file
$(BUILD)/fuzz-lines: FUZZ_WRAPPED = transfer_resume transfer_outcome kube_client_is_revoked
$(BUILD)/fuzz-websocket: FUZZ_WRAPPED = wire_receive wire_send

.PRECIOUS: $(BUILD)/spec/fuzz/%.o
$(BUILD)/fuzz-%: $(BUILD)/spec/fuzz/%.o $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(FUZZ_WRAPPED:%=-Wl,--wrap=%) $^ $(LIBS) $(LUA_LIBS) -o $@
