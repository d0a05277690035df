# The command as one static file, and an image that holds it. docs/install.md describes both.

STATIC := $(BUILD)/static
STATIC_LDFLAGS ?= -s
IMAGE ?= localhost/klua:$(VERSION)

# The Debian packages whose archives go in. scripts/make-static-libraries builds the rest.
STATIC_PACKAGES := liblua5.4-dev libssl-dev libnghttp2-dev zlib1g-dev libyaml-dev libpcre2-dev \
	libhttp-parser-dev libedit-dev libncurses-dev libbsd-dev libmd-dev libc6-dev
STATIC_LIBS = $(LIBS) $(LUA_LIBS) $(COMMAND_LIBS) -lnghttp2 -lssl -lcrypto -lz -ltinfo -lbsd -lmd -lm
STATIC_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard runtime/static/*.c)) \
	$(filter-out $(BUILD)/embedded.o,$(sort $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS))) \
	$(STATIC)/embedded.o $(STATIC)/inside.o

.PHONY: static image test-static always

static:
	@$(SETUP) build static
	@$(MAKE) -s $(SUBMAKE_FLAGS) $(STATIC)/klua

image: static
	scripts/make-image $(STATIC)/klua $(call quoted,$(IMAGE)) $(BUILD)/klua-image.tar

# It changes when a library has been upgraded, and then the file is linked again.
$(STATIC)/inside.c: always
	@mkdir -p $(@D)
	archives=$$(CC='$(CC)' scripts/make-static-libraries) && ln -sfn "$$archives" $(@D)/archives
	{ echo "/* $$(readlink $(@D)/archives) */ const char libraries_inside[] ="; \
		dpkg-query --show --showformat='$${source:Package} $${source:Version}\n' $(STATIC_PACKAGES) | \
		sort -u - $(@D)/archives/versions | sed 's/.*/  "  &\\n"/'; echo ';'; } > $@.new
	cmp -s $@.new $@ && rm $@.new || mv $@.new $@

# Here the Lua that will run the modules is known, so they go in compiled.
$(STATIC)/embedded.c: $(BUILD)/embedded.c $(STATIC)/inside.c
	$(LUA) scripts/embed.lua --compile $(LUA_SOURCES) > $@

$(STATIC)/embedded.o $(STATIC)/inside.o: %.o: %.c
	$(COMPILE)

$(STATIC)/klua: $(STATIC_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(STATIC_LDFLAGS) -static-pie -Wl,--gc-sections,-z,relro,-z,now \
		-Wl,--wrap=dlopen,--wrap=dlerror $^ -L$(@D)/archives $(STATIC_LIBS) -o $@

# The specs take the command and the module from one folder.
test-static: static
	@$(SETUP) build cluster test --packages-only
	@$(MAKE) -s $(SUBMAKE_FLAGS) all
	@$(SETUP) cluster test
	@ln -sf ../klua.so $(STATIC)/
	@exec env $(WITH_TOOLS) KLUA_BUILD='$(abspath $(STATIC))' JOBS='$(WORKERS)' \
		$(LUA) scripts/busted.lua $(BUSTED_FLAGS) $(or $(SPECS),spec/command spec/static)

-include $(wildcard $(STATIC)/*.d)
