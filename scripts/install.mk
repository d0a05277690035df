# Installing and packaging.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
LUA_CMODDIR ?= $(LIBDIR)/lua/5.4
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions

quoted = '$(subst ','\'',$(1))'
staged = $(call quoted,$(DESTDIR)$(1))

# Each calls $(1) with a mode, a source and a destination. Install and uninstall share the lists.
define each_module_file
$(call $(1),755,$(BUILD)/klua.so,$(LUA_CMODDIR)/klua.so)
endef

define each_file
$(call each_module_file,$(1))
$(call $(1),755,$(BUILD)/klua,$(BINDIR)/klua)
$(call $(1),644,$(BUILD)/$(SONAME),$(LIBDIR)/$(SONAME))
$(call $(1),644,$(BUILD)/libklua.a,$(LIBDIR)/libklua.a)
$(call $(1),644,runtime/include/klua.h,$(INCLUDEDIR)/klua.h)
$(call $(1),644,docs/klua.1,$(DATADIR)/man/man1/klua.1)
$(call $(1),644,scripts/completion/klua.bash,$(DATADIR)/bash-completion/completions/klua)
$(call $(1),644,scripts/completion/klua.zsh,$(ZSH_COMPLETION_DIR)/_klua)
endef

install_file = install -D -m $(1) $(2) $(call staged,$(3))
remove_file = rm -f $(call staged,$(3))

STUBS_DIR = $(DATADIR)/klua/meta
PC_FILE = $(LIBDIR)/pkgconfig/klua.pc
SHARED_PC_FILE = $(LIBDIR)/pkgconfig/klua-shared.pc
# With a run path, a program finds the library wherever it was installed, and without ldconfig.
RUN_PATH = -Wl,-rpath,$${libdir}
SPACE := $() $()
pc_path = $(subst $(SPACE),\$(SPACE),$(subst ',\',$(1)))
PRIVATE_LIBS = $(strip $(LIBS) $(LUA_LIBS))
PC_HEAD = \
	$(call quoted,libdir=$(call pc_path,$(LIBDIR))) \
	$(call quoted,includedir=$(call pc_path,$(INCLUDEDIR))) \
	'' \
	'Description: Runs Lua scripts that work with Kubernetes resources' \
	'Version: $(VERSION)'
# The linker would take libklua.so for -lklua, even after `pkg-config --static`. From a package of its
# own, that flag comes after the archive, and is then not needed.
PC_LINES = $(PC_HEAD) \
	'Name: klua' \
	'Requires: klua-shared' \
	'Cflags: -I$${includedir}' \
	'Libs: -L$${libdir}' \
	'Libs.private: -l:libklua.a -Wl,--as-needed $(PRIVATE_LIBS)'
SHARED_PC_LINES = $(PC_HEAD) \
	'Name: klua-shared' \
	'Libs: -L$${libdir} $(if $(filter-out /usr,$(PREFIX)),$(RUN_PATH) )-lklua'

CMAKE_DIR = $(LIBDIR)/cmake/klua
install_cmake_file = sed -e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|; s|@LIBS@|$(PRIVATE_LIBS)|' \
	-e "s|@INCLUDEDIR@|$$(realpath -ms --relative-to=$(call quoted,$(LIBDIR)) \
		$(call quoted,$(INCLUDEDIR)))|" \
	scripts/cmake/$(1) | $(call install_file,644,/dev/stdin,$(CMAKE_DIR)/$(1))

# Some shells leave the ~ of PREFIX=~/.local as it is.
require_absolute_prefix = $(if $(filter-out /%,$(firstword $(PREFIX))), \
	$(error PREFIX must be an absolute path, not '$(PREFIX)'))

.PHONY: install install-module uninstall dist deb rockspec

install: all
	$(require_absolute_prefix)
	$(call each_file,install_file)
	ln -sf klua $(call staged,$(BINDIR)/kubectl-lua)
	ln -sf $(SONAME) $(call staged,$(LIBDIR)/libklua.so)
	install -D -m 644 -t $(call staged,$(STUBS_DIR)) lua/meta/*.lua
	@printf '%s\n' $(PC_LINES) | $(call install_file,644,/dev/stdin,$(PC_FILE))
	@printf '%s\n' $(SHARED_PC_LINES) | $(call install_file,644,/dev/stdin,$(SHARED_PC_FILE))
	@$(call install_cmake_file,klua-config.cmake)
	@$(call install_cmake_file,klua-config-version.cmake)

install-module: $(BUILD)/klua.so
	$(call each_module_file,install_file)

uninstall:
	$(require_absolute_prefix)
	$(call each_file,remove_file)
	rm -f $(call staged,$(BINDIR)/kubectl-lua) $(call staged,$(LIBDIR)/libklua.so)
	rm -f $(call staged,$(PC_FILE)) $(call staged,$(STUBS_DIR))/*.lua
	rm -f $(call staged,$(SHARED_PC_FILE)) $(call staged,$(CMAKE_DIR))/klua-config*.cmake
	@rmdir $(call staged,$(CMAKE_DIR)) 2>/dev/null || true
	@rmdir $(call staged,$(STUBS_DIR)) $(call staged,$(DATADIR)/klua) 2>/dev/null || true

dist:
	@test -e .git || { echo "make dist needs a git checkout" >&2; exit 1; }
	@git diff --quiet HEAD || echo "warning: uncommitted changes are left out" >&2
	@mkdir -p $(BUILD)
	git archive --prefix=klua-$(VERSION)/ -o $(BUILD)/klua-$(VERSION).tar.gz HEAD

deb: all
	MAKE='$(MAKE)' scripts/make-deb $(BUILD) $(VERSION) $(ABI_VERSION)

# LuaRocks reads a git URL only from a rockspec, so this writes one for the repository at GIT_URL.
GIT_URL ?= file://$(CURDIR)
rockspec:
	@mkdir -p $(BUILD)
	$(LUA) scripts/rockspec.lua $(call quoted,$(GIT_URL)) < klua-scm-1.rockspec \
		> $(BUILD)/klua-scm-1.rockspec
