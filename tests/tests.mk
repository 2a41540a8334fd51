# `make test ONLY='etm spe'` runs the tests whose names contain those words; WITHOUT leaves some out.
TEST_PACKAGES += python3 check libllvm19 linux-perf

UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))

.PHONY: test

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(DECODER_OBJECTS) $(filter %/aggregator.o %/group_table.o %/tuple_merge.o %/tuple_pack.o %/tuple_sort.o %/tuple_store.o,$(EXTENSION_OBJECTS))
	$(call step,LINK)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINKED) $(shell $(PKG_CONFIG) --libs check)

test: all $(if $(UNIT_OBJECTS),$(BUILD)/unit-tests)
	ARMTRACE_EXTENSION=$(BUILD)/armtrace.so $(PYTHON) -m tests.run $(ONLY) $(WITHOUT:%=--without %) \
		$(if $(ONLY),,$(if $(UNIT_OBJECTS),--unit '$(EMULATOR) $(BUILD)/unit-tests'))

-include $(UNIT_OBJECTS:.o=.d)
