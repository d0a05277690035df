VERSION := 0.1.0
BUILD ?= build

LUA ?= lua5.4
PKG_CONFIG ?= pkg-config
LUA_PACKAGE ?= lua5.4
PACKAGES := libcurl libcjson yaml-0.1 libcrypto

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES := -Iruntime -Iruntime/include -Ibindings \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LUA_PACKAGE) $(PACKAGES)))
COMPILE_FLAGS := -std=c11 -D_GNU_SOURCE -DKLUA_VERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lm

MODULE_SOURCES := $(wildcard $(addsuffix /*.c,runtime/data runtime/net runtime/kube runtime/task bindings))
LUA_SOURCES := $(sort $(shell find lua/klua lua/meta -name '*.lua'))
MODULE_OBJECTS := $(MODULE_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/klua.so

COMPILE = $(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BUILD)/embedded.o: $(BUILD)/embedded.c
	$(COMPILE)

# The folders are prerequisites so that removing a file rebuilds this too.
$(BUILD)/embedded.c: scripts/embed.lua $(LUA_SOURCES) $(sort $(dir $(LUA_SOURCES)))
	@mkdir -p $(@D)
	$(LUA) scripts/embed.lua $(LUA_SOURCES) > $@

# The module takes Lua from the program that loads it. It stays loaded, as OpenSSL needs.
$(BUILD)/klua.so: $(MODULE_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete $^ $(LIBS) -o $@

include $(wildcard scripts/*.mk)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/*.d $(BUILD)/*/*.d $(BUILD)/*/*/*.d)
