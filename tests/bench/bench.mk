# `make bench ONLY='headline joins'` runs some of the benchmarks.
TEST_PACKAGES += qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross time
BENCH_INPUTS ?= $(BUILD)/bench
RUNS ?= 3

.PHONY: bench

$(BENCH_INPUTS)/totals.json:
	$(PYTHON) -m fixtures.generator bench $(@D)

bench: all $(BENCH_INPUTS)/totals.json
	ARMTRACE_EXTENSION=$(BUILD)/armtrace.so $(PYTHON) -m tests.bench $(BENCH_INPUTS) --runs $(RUNS) $(ONLY)
