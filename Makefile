VERSION := 0.1.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
export PYTHONDONTWRITEBYTECODE := 1

# Debian's names. `make deps` installs all but CI's; the included files add to them.
BUILD_PACKAGES := gcc g++ make pkgconf sqlite3 protobuf-c-compiler
LIBRARY_PACKAGES := libsqlite3-dev libopencsd-dev libelf-dev libdw-dev libzstd-dev liblzma-dev zlib1g-dev \
	libinih-dev libprotobuf-c-dev libminizip-dev libiberty-dev libunistring-dev
TEST_PACKAGES :=
CI_PACKAGES := clang clang-format clang-tidy flake8 mypy

LIBRARIES := libdw libelf libzstd liblzma zlib inih libprotobuf-c minizip
CFLAGS ?= -O2 -g -flto=auto -fno-plt
CXXFLAGS ?= $(CFLAGS)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef $(if $(CI),-Werror)
INCLUDES = -I. -I$(BUILD)/generated -D_GNU_SOURCE -DARMTRACE_VERSION='"$(VERSION)"' \
	$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null)
# initial-exec: otherwise the loader allocates each thread's variables on first use, and aborts if it cannot.
COMPILE = $(INCLUDES) $(CPPFLAGS) -fPIC -fvisibility=hidden -ftls-model=initial-exec -pthread -MMD -MP
LINKED = -lopencsd_c_api -lopencsd $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) \
	-liberty -lunistring -lstdc++ -ldl -pthread

# Starts a recipe: one line for each file made, nothing with -s, and the whole command with V=1.
SILENT = $(findstring s,$(firstword -$(MAKEFLAGS)))
step = $(if $(V),,@$(if $(SILENT),,echo "  $1 $@" && ))

DECODER_SOURCES := $(wildcard decoder/*/*.c)
EXTENSION_SOURCES := $(wildcard ext/*/*.c)
PROTOBUF_SOURCES := $(patsubst %.proto,$(BUILD)/generated/%.pb-c.c,$(notdir $(wildcard decoder/*/*.proto ext/*/*.proto)))
PROTOBUF_HEADERS := $(PROTOBUF_SOURCES:.c=.h)
vpath %.proto $(wildcard decoder/* ext/*)
DECODER_OBJECTS := $(DECODER_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/decoder/guard/exception_guard.o $(PROTOBUF_SOURCES:.c=.o)
EXTENSION_OBJECTS := $(EXTENSION_SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all deps ci-deps demo clean
.DELETE_ON_ERROR:
.SECONDARY: $(PROTOBUF_SOURCES)

all: $(BUILD)/armtrace.so

include $(wildcard decoder/*/*.mk sql/*.mk ext/*/*.mk fixtures/*/*.mk tests/*.mk tests/*/*.mk)

# With -j, `make deps demo` must still install before it compiles.
$(PROTOBUF_HEADERS): | $(filter deps,$(MAKECMDGOALS))

# nodelete: pooled OpenCSD decoders and fork handlers outlive the connection that loaded the extension.
$(BUILD)/armtrace.so: $(EXTENSION_OBJECTS) $(DECODER_OBJECTS) ext/exports.map
	$(call step,LINK)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,--version-script=ext/exports.map \
		-o $@ $(filter %.o,$^) $(LINKED)

$(BUILD)/%.o: %.c | $(PROTOBUF_HEADERS)
	@mkdir -p $(@D)
	$(call step,CC)$(CC) -std=gnu11 $(COMPILE) $(WARNINGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/%.o: %.cc | $(PROTOBUF_HEADERS)
	@mkdir -p $(@D)
	$(call step,CXX)$(CXX) $(COMPILE) $(WARNINGS) $(CXXFLAGS) -c -o $@ $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(call step,CC)$(CC) -std=gnu11 $(COMPILE) $(CFLAGS) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: %.proto
	@mkdir -p $(@D)
	$(call step,GEN)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

deps:
	@.ci/install-packages $(BUILD_PACKAGES) $(LIBRARY_PACKAGES) $(TEST_PACKAGES)

ci-deps: deps
	@.ci/install-packages $(CI_PACKAGES)

demo: all
	@sqlite3 -init /dev/null -bail :memory: '.load $(BUILD)/armtrace' '.read fixtures/demo.sql'

clean:
	rm -rf $(BUILD)

-include $(DECODER_OBJECTS:.o=.d) $(EXTENSION_OBJECTS:.o=.d)
