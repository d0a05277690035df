# The demo, the specs and the linters. Unlike plain `make`, these targets install what they lack.
# Each builds in a second make, which sees the libraries that were just installed.

# Narrow a run: the spec files, busted's flags, and the files to lint.
SPECS ?=
BUSTED_FLAGS ?=
FILES ?= $(shell find runtime bindings lua samples scripts spec .ci -type f 2>/dev/null)

# `make test-static` and `make test-long` run the others.
USUAL_SPECS = $(filter-out spec/static/% spec/project/install_spec.lua, \
	$(sort $(shell find spec -name '*_spec.lua')))

# How many workers run the specs; scripts/busted.lua has the default. Two cannot share a cluster.
IS_ONE_FILE = $(and $(filter 1,$(words $(SPECS))),$(filter %.lua,$(SPECS)))
WORKERS = $(if $(KLUA_SPEC_CLUSTER)$(IS_ONE_FILE),1,$(JOBS))

SETUP = BUILD='$(BUILD)' LUA='$(LUA)' LUA_PACKAGE='$(LUA_PACKAGE)' scripts/setup
WITH_TOOLS = PATH="$${XDG_CACHE_HOME:-$$HOME/.cache}/klua/tools/bin:$$PATH"
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: demo test test-long test-sanitized lint

demo:
	@$(SETUP) build cluster --packages-only
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@$(SETUP) cluster
	$(BUILD)/klua --local samples/tour.lua

test:
	@$(SETUP) build cluster test --packages-only
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@$(SETUP) cluster test
	@exec env $(WITH_TOOLS) KLUA_BUILD='$(abspath $(BUILD))' JOBS='$(WORKERS)' $(SPEC_ENV) \
		$(LUA) scripts/busted.lua $(BUSTED_FLAGS) $(or $(SPECS),$(USUAL_SPECS))

# Too slow for `make test`: 500 random scripts, and four more builds from source.
test-long:
	@KLUA_ROUNDS=500 $(MAKE) --no-print-directory test \
		SPECS='spec/change/differential_spec.lua spec/project/install_spec.lua'

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Stock Lua is not built with the sanitizer, so its runtime has to be loaded first.
test-sanitized:
	@$(MAKE) --no-print-directory test BUILD='$(BUILD)/sanitized' CFLAGS='-O1 -g $(SANITIZE)' \
		SPEC_ENV='LD_PRELOAD=$$$$($(CC) -print-file-name=libasan.so) \
			ASAN_OPTIONS=detect_leaks=1 UBSAN_OPTIONS=print_stacktrace=1'

lint:
	@$(SETUP) build lint
	@$(WITH_TOOLS) $(MAKE) -s -k --output-sync $(SUBMAKE_FLAGS) lint-all
	@echo "lint: no findings"

ifneq ($(filter lint-all,$(MAKECMDGOALS)),)
LINT_FILES := $(FILES)
LINT_C := $(filter %.c %.h,$(LINT_FILES))
LINT_LUA := $(filter %.lua,$(LINT_FILES))
LINT_PYTHON := $(filter %.py,$(LINT_FILES))
LINT_SHELL := $(filter .ci/run %.bash scripts/setup scripts/make-% \
	$(addprefix spec/helpers/node/,install start boot),$(LINT_FILES))
LINT_UNITS := $(addprefix lint-unit/,$(filter %.c,$(LINT_C)))

.PHONY: lint-all lint-floors lint-types lint-lua lint-format lint-shell lint-python $(LINT_UNITS)

lint-all: lint-floors $(if $(filter lua/%,$(LINT_LUA)),lint-types) $(if $(LINT_LUA),lint-lua) \
	$(if $(LINT_C),lint-format) $(if $(LINT_SHELL),lint-shell) \
	$(if $(LINT_PYTHON),lint-python) $(LINT_UNITS)

# With its default of 225,000, the analyzer takes most of CI's time on a few large functions.
ANALYZER_STEPS ?= 60000
TIDY_FLAGS = -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS)

# Some warnings come only from the optimizer.
$(LINT_UNITS): lint-unit/%:
	$(CC) $(COMPILE_FLAGS) -O2 -Werror -S $* -o /dev/null
	report=$$(clang-tidy --quiet $* -- $(COMPILE_FLAGS) $(TIDY_FLAGS) 2>&1) || \
		{ echo "$$report" | grep -F -A 2 'error: '; exit 1; }

# It always reads every source, as a circle may pass through any of them.
lint-floors:
	$(LUA) scripts/floors.lua $(shell find runtime bindings -name '*.[ch]') $(LUA_SOURCES)

lint-format:
	clang-format --dry-run --Werror $(LINT_C)

lint-lua:
	luacheck --quiet --formatter=plain $(LINT_LUA)
	stylua --check $(LINT_LUA)

lint-python:
	flake8 --max-line-length=100 $(LINT_PYTHON)

lint-shell:
	shellcheck $(LINT_SHELL)

# It always reads all of lua/, as each file's types depend on the others.
lint-types:
	report=$$(lua-language-server --check=lua --checklevel=Warning \
		--configpath='$(CURDIR)/.luarc.json' --logpath='$(abspath $(BUILD))/luals' \
		--metapath='$(abspath $(BUILD))/luals/meta' 2>&1) || \
		{ echo "$$report" | sed 's/.*\r//'; exit 1; }
endif
