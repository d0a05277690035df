VERSION := $(shell sed -n 's/^.define KLUA_VERSION "\(.*\)"$$/\1/p' runtime/include/klua.h)
ABI_VERSION := 0
BUILD ?= build

LUA ?= lua5.4
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
LUA_PACKAGE ?= lua5.4
PACKAGES := libcurl libcjson yaml-0.1 libssl libcrypto libpcre2-8
# Debian gives these no pkg-config files.
OTHER_LIBS := -lwslay -lhttp_parser
COMMAND_PACKAGES := libedit

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
INCLUDES = -Iruntime -Iruntime/include -Ibindings \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LUA_PACKAGE) $(PACKAGES)) \
	$(shell $(PKG_CONFIG) --silence-errors --cflags $(COMMAND_PACKAGES)))
COMPILE_FLAGS = -std=c11 -D_GNU_SOURCE -DKLUA_VERSION='"$(VERSION)"' $(INCLUDES) $(WARNINGS)
LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBS) -lm
LUA_LIBS = $(shell $(PKG_CONFIG) --libs $(LUA_PACKAGE))
COMMAND_LIBS = $(shell $(PKG_CONFIG) --libs $(COMMAND_PACKAGES))

MODULE_SOURCES := $(sort $(shell find $(addprefix runtime/,data net kube task) bindings -name '*.c'))
LUA_SOURCES := $(sort $(shell find lua/klua lua/meta -name '*.lua'))
MODULE_OBJECTS := $(MODULE_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o
LIBRARY_OBJECTS := $(MODULE_OBJECTS) $(patsubst %.c,$(BUILD)/%.o,$(wildcard runtime/host/*.c))
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard runtime/cli/*.c) runtime/data/duration.c)
SONAME := libklua.so.$(ABI_VERSION)

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/klua $(BUILD)/klua.so $(BUILD)/libklua.so $(BUILD)/libklua.a

COMPILE = $(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

# Only status 3 counts, since a cross-compiled check cannot run.
$(BUILD)/runtime/net/easy.o: | $(BUILD)/check-libcurl
$(BUILD)/check-libcurl: scripts/check-libcurl.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $(LIBS) -o $@
	$@ || [ $$? != 3 ]

$(BUILD)/embedded.o: $(BUILD)/embedded.c
	$(COMPILE)

# The folders are prerequisites so that removing a file rebuilds this too.
$(BUILD)/embedded.c: scripts/embed.lua $(LUA_SOURCES) $(sort $(dir $(LUA_SOURCES)))
	@mkdir -p $(@D)
	$(LUA) scripts/embed.lua $(LUA_SOURCES) > $@

# The module takes Lua from the program that loads it. It stays loaded, as OpenSSL needs.
$(BUILD)/klua.so: $(MODULE_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete $^ $(LIBS) -o $@

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,-soname,$(SONAME) $^ $(LIBS) $(LUA_LIBS) -o $@

$(BUILD)/libklua.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# One object with its inner names made local, so that they cannot clash with a program's.
$(BUILD)/libklua.a: $(LIBRARY_OBJECTS)
	$(CC) -r -nostdlib $^ -o $(BUILD)/libklua.o
	$(OBJCOPY) --localize-hidden $(BUILD)/libklua.o
	$(AR) rcs $@ $(BUILD)/libklua.o

$(BUILD)/klua: $(COMMAND_OBJECTS) $(BUILD)/libklua.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(LUA_LIBS) $(COMMAND_LIBS) -o $@

include $(wildcard scripts/*.mk)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(LIBRARY_OBJECTS:.o=.d) $(COMMAND_OBJECTS:.o=.d) $(BUILD)/spec/fuzz/*.d)
