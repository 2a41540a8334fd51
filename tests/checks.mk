# Static checks, the tests under sanitizers and Valgrind, and line coverage.
CI_PACKAGES += gcovr libopencsd-bin valgrind

# intercept_tls_get_addr: GCC 12's runtime guesses the size of a loaded library's thread-local block from its
# address, and its leak check crashes when the guess is wrong.
export ASAN_OPTIONS := intercept_tls_get_addr=0
export TSAN_OPTIONS := intercept_tls_get_addr=0
export LSAN_OPTIONS := suppressions=$(CURDIR)/tests/leaks.supp:print_suppressions=0

C_SOURCES := $(DECODER_SOURCES) $(EXTENSION_SOURCES) $(wildcard ext/*/*/*.c tests/*/*.c)
C_HEADERS := $(wildcard decoder/*/*.h ext/*/*.h ext/*/*/*.h tests/*/*.h)

.PHONY: lint test-asan test-tsan test-valgrind coverage

lint: $(C_SOURCES:%.c=$(BUILD)/%.tidy)
	@clang-format --dry-run --Werror $(C_SOURCES) $(C_HEADERS) $(wildcard decoder/*/*.cc)
	flake8
	mypy fixtures/generator fixtures/lab

$(BUILD)/%.tidy: %.c $(C_HEADERS) .clang-tidy | all
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- -std=gnu11 $(INCLUDES) -fno-caret-diagnostics
	@touch $@

# The shell is not instrumented, so the sanitizer's runtime is loaded first; ASan looks for C++ as it starts.
test-asan: SANITIZERS := address,undefined
test-tsan: SANITIZERS := thread
test-tsan: TOO_SLOW := Faults.test_allocations Faults.test_reads
test-asan test-tsan: test-%:
	ARMTRACE_SQLITE="setarch -R env LD_PRELOAD=$(shell $(CC) -print-file-name=lib$*.so):libstdc++.so.6 sqlite3" \
		$(MAKE) test BUILD=build/$* EMULATOR='setarch -R' WITHOUT='test_packages $(TOO_SLOW)' \
		CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all'

# A forked child abandons what the workers that it lacks were holding, so leaks are not looked for there.
VALGRIND := valgrind -q --error-exitcode=3 --fair-sched=yes --suppressions=tests/valgrind.supp
LEAK_CHECK := --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite
test-valgrind:
	$(MAKE) test ONLY=Concurrency WITHOUT=test_fork EMULATOR='$(VALGRIND) $(LEAK_CHECK)'
	$(MAKE) test ONLY=Concurrency.test_fork EMULATOR='$(VALGRIND)'

coverage:
	find build/coverage -name '*.gcda' -delete 2>/dev/null || true
	$(MAKE) test BUILD=build/coverage WITHOUT=test_packages CFLAGS='-O1 --coverage -fprofile-update=atomic'
	gcovr --filter decoder/ --filter ext/ --fail-under-line 90 build/coverage
