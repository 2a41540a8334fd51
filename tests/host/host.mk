HOST_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/host/*.c))

$(BUILD)/host: $(HOST_OBJECTS)
	$(call step,LINK)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lsqlite3 -ldl -pthread

test: $(BUILD)/host
test: export ARMTRACE_HOST = $(EMULATOR) $(BUILD)/host

-include $(HOST_OBJECTS:.o=.d)
