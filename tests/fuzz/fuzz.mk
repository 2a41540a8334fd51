# `make fuzz` runs each target briefly with a fixed seed; `make fuzz-spe FUZZ=-max_total_time=600` runs one for
# ten minutes. Findings land in build/fuzz; keep small ones under tests/fuzz/regressions/TARGET.
CI_PACKAGES += libclang-rt-dev
FUZZ ?= -seed=1 -runs=1500
FUZZ_TARGETS := container simpleperf snapshot spe follower index options query firmware
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

.PHONY: fuzz fuzzer

$(BUILD)/fuzzer: $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/armtrace.so
	$(CXX) $(CFLAGS) -fsanitize=fuzzer -o $@ $< $(EXTENSION_OBJECTS) $(DECODER_OBJECTS) $(LINKED) -lsqlite3

fuzzer:
	$(MAKE) BUILD=build/fuzz CC=clang CXX=clang++ CFLAGS='$(FUZZ_FLAGS)' build/fuzz/fuzzer
	$(PYTHON) -m tests.fuzz.seeds build/fuzz/inputs

fuzz-%: fuzzer
	ARMTRACE_FUZZ=$* ARMTRACE_FUZZ_SEEDS=build/fuzz/inputs build/fuzz/fuzzer $(FUZZ) -max_len=8192 -timeout=60 \
		-verbosity=0 -print_final_stats=1 -artifact_prefix=build/fuzz/$*- build/fuzz/inputs/$* \
		$(wildcard tests/fuzz/regressions/$*) 2>build/fuzz/$*.log || { cat build/fuzz/$*.log; false; }
	@echo "$*: $$(sed -n 's/^stat::number_of_executed_units: //p' build/fuzz/$*.log) inputs, no findings"

fuzz: $(FUZZ_TARGETS:%=fuzz-%)
