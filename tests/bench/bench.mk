# `make bench ONLY='headline shapes'` runs some of the benchmarks. `large` needs 4 GB of inputs.
# `real`, `parallel` and `natural` need the recordings of `make lab-large`.
TEST_PACKAGES += qemu-user gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross time
BENCH_INPUTS ?= $(BUILD)/bench
RUNS ?= 3

.PHONY: bench

$(BENCH_INPUTS)/totals.json:
	$(PYTHON) -m fixtures.generator bench $(@D)

$(BENCH_INPUTS)/large.json: | $(BENCH_INPUTS)/totals.json
	$(PYTHON) -m fixtures.generator bench $(@D) --large

bench: all $(BENCH_INPUTS)/totals.json $(if $(filter large,$(or $(ONLY),large)),$(BENCH_INPUTS)/large.json)
	ARMTRACE_EXTENSION=$(BUILD)/armtrace.so ARMTRACE_LAB_LARGE=$(LAB_LARGE) ARMTRACE_LAB_WORK=$(LAB_WORK) \
		$(PYTHON) -m tests.bench $(BENCH_INPUTS) --runs $(RUNS) $(ONLY)
