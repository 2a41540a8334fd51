# The container, sample and SPE tests compare armtrace with perf, and skip without it.
CI_PACKAGES += linux-perf
