# An extension that reads armtrace's Arrow streams from C, so that sanitizers, qemu and injected faults reach them.
test: $(BUILD)/consumer.so

$(BUILD)/consumer.so: $(BUILD)/tests/test_arrow_consumer/consumer.o
	$(call step,LINK)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete -o $@ $^ -ldl

-include $(BUILD)/tests/test_arrow_consumer/consumer.d
