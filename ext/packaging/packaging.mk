# make install, uninstall, deb and wheel.
TEST_PACKAGES += dpkg-dev git patchelf python3-pandas python3-pip python3-setuptools python3-venv python3-wheel

# Not /usr/local: the loader finds libraries there only through its cache, which holds only lib* names.
PREFIX ?= /usr
MULTIARCH = $(shell $(CC) -print-multiarch)
LIB = $(if $(MULTIARCH),lib/$(MULTIARCH),lib64)
LIBDIR ?= $(PREFIX)/$(LIB)
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DIST := $(BUILD)/dist

LAUNCHER_SOURCES := $(wildcard ext/packaging/launcher/*.c)
LAUNCHER_TEXTS := $(patsubst %,$(BUILD)/generated/%.bytes,$(wildcard ext/packaging/launcher/*.sql ext/packaging/launcher/*.txt))
LAUNCHER_INPUTS := $(LAUNCHER_SOURCES) $(LAUNCHER_TEXTS) $(wildcard ext/packaging/launcher/*.h) Makefile

# Compiles the launcher as $1, for the extension in the folder $2. Without one it looks beside itself.
launcher = $(CC) -std=gnu11 $(INCLUDES) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -DEXTENSION_FOLDER='"$2"' \
	-o "$1" $(LAUNCHER_SOURCES)

.PHONY: install uninstall deb wheel wheel-arm64 arm64-root

all: $(BUILD)/bin/armtrace

# A text file as the initialiser of a C string.
$(BUILD)/generated/%.bytes: %
	@mkdir -p $(@D)
	$(call step,GEN)(od -An -v -to1 $< | sed "s/ \([0-7]*\)/'\\\\\1',/g" && echo 0) >$@

$(BUILD)/bin/armtrace: $(LAUNCHER_INPUTS)
	@mkdir -p $(@D)
	$(call step,LINK)$(call launcher,$@,$(abspath $(BUILD)))

install: $(BUILD)/armtrace.so $(LAUNCHER_INPUTS)
	@case "$(LIBDIR)" in [!/]* | *[\'\"\\]*) \
		echo "PREFIX and LIBDIR must be absolute paths without quotes or backslashes" >&2; exit 1 ;; esac
	install -D -m 644 $< "$(DESTDIR)$(LIBDIR)/armtrace.so"
	mkdir -p "$(DESTDIR)$(BINDIR)"
	@$(call launcher,$(DESTDIR)$(BINDIR)/armtrace,$(LIBDIR))
	chmod 755 "$(DESTDIR)$(BINDIR)/armtrace"
	install -D -m 644 ext/packaging/armtrace.1 "$(DESTDIR)$(MANDIR)/man1/armtrace.1"
	@if [ "$(abspath $(LIBDIR))" = /usr/$(LIB) ]; then \
		echo "Installed. Run 'armtrace perf.data', or in sqlite3: .load armtrace"; \
	else \
		echo "Installed. Run '$(BINDIR)/armtrace perf.data'. sqlite3 does not search this prefix, so there type:"; \
		echo "  .load '$(LIBDIR)/armtrace'"; \
	fi

uninstall:
	rm -f "$(DESTDIR)$(LIBDIR)/armtrace.so" "$(DESTDIR)$(BINDIR)/armtrace" "$(DESTDIR)$(MANDIR)/man1/armtrace.1"

deb: $(BUILD)/armtrace.so
	rm -rf $(BUILD)/deb
	$(MAKE) -s install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/armtrace >/dev/null
	ext/packaging/make-deb $(BUILD)/deb $(VERSION) $(DIST)

STRIP = $(shell $(CC) -print-prog-name=strip)

$(BUILD)/wheel/armtrace.so: $(BUILD)/armtrace.so
	@mkdir -p $(@D)
	$(call step,STRIP)$(STRIP) --strip-unneeded -o $@ $<

$(BUILD)/wheel/launcher: $(LAUNCHER_INPUTS)
	@mkdir -p $(@D)
	$(call step,LINK)$(call launcher,$@,) -s

# The licences of the bundled libraries come from dpkg.
BUNDLE = $(if $(shell command -v dpkg-query),ARMTRACE_BUNDLE_CC='$(CC)' ARMTRACE_BUNDLE_LINKED='$(LINKED)')

wheel: $(BUILD)/wheel/armtrace.so $(BUILD)/wheel/launcher
	@printf '[build]\nbuild_base = %s\n[egg_info]\negg_base = %s\n' $(BUILD)/wheel $(BUILD)/wheel >$(BUILD)/wheel/setup.cfg
	+@$(BUNDLE) DIST_EXTRA_CONFIG=$(BUILD)/wheel/setup.cfg \
		$(PYTHON) -m pip wheel --quiet --no-build-isolation --no-deps --no-index --wheel-dir $(DIST) .
	@rm -rf ext/packaging/python/armtrace.egg-info
	@ls $(DIST)/armtrace-$(VERSION)-*.whl

# Debian's arm64 packages, to cross-compile against with g++-aarch64-linux-gnu and to test in.
ARM64_ROOT := $(CURDIR)/build/arm64-root
arm64-root:
	@ext/packaging/debian-root arm64 $(ARM64_ROOT) $(LIBRARY_PACKAGES) check sqlite3 libllvm19 libdebuginfod1

wheel-arm64: arm64-root
	@$(MAKE) wheel BUILD=build/arm64 DIST=$(DIST) \
		CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' CXX='aarch64-linux-gnu-g++ --sysroot=$(ARM64_ROOT)' \
		PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config'
