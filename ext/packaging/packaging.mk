# make install, uninstall, deb and wheel.
TEST_PACKAGES += dpkg-dev git python3-pip python3-setuptools python3-venv python3-wheel

# Not /usr/local: the loader finds libraries there only through its cache, which holds only lib* names.
PREFIX ?= /usr
MULTIARCH = $(shell $(CC) -print-multiarch)
LIB = $(if $(MULTIARCH),lib/$(MULTIARCH),lib64)
LIBDIR ?= $(PREFIX)/$(LIB)
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DIST := $(BUILD)/dist

# Prints the launcher for the extension in the folder $1.
launcher = sed -e 's|@LIBDIR@|$1|' -e 's|@VERSION@|$(VERSION)|' ext/packaging/armtrace.sh

.PHONY: install uninstall deb wheel library-packages

all: $(BUILD)/bin/armtrace

$(BUILD)/bin/armtrace: ext/packaging/armtrace.sh Makefile
	@mkdir -p $(@D)
	$(call launcher,$(abspath $(BUILD))) >$@
	chmod +x $@

install: $(BUILD)/armtrace.so
	@case "$(LIBDIR)" in [!/]* | *[\'\|\&\\]*) \
		echo "PREFIX and LIBDIR must be absolute paths without ' | & or a backslash" >&2; exit 1 ;; esac
	install -D -m 644 $< "$(DESTDIR)$(LIBDIR)/armtrace.so"
	mkdir -p "$(DESTDIR)$(BINDIR)"
	$(call launcher,$(LIBDIR)) >"$(DESTDIR)$(BINDIR)/armtrace"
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

wheel: $(BUILD)/armtrace.so
	+$(PYTHON) -m pip wheel --quiet --no-build-isolation --no-deps --no-index --wheel-dir $(DIST) .
	@rm -rf ext/packaging/python/armtrace.egg-info
	@ls $(DIST)/armtrace-$(VERSION)-*.whl

library-packages:
	@echo $(LIBRARY_PACKAGES)
