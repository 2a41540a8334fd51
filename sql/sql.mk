EXTENSION_OBJECTS += $(BUILD)/generated/reports.o
LINKED += -lm

# The folder is a prerequisite so that removing a report counts as a change.
$(BUILD)/generated/reports.c: sql/embed.awk sql/glossary.txt $(sort $(wildcard sql/*.sql)) sql
	@mkdir -p $(@D)
	$(call step,GEN)awk -f $(filter-out sql,$^) >$@

$(BUILD)/generated/reports.o: ext/tables/report.h

.PHONY: schema-page
schema-page: all
	sqlite3 -init /dev/null -bail :memory: '.load $(BUILD)/armtrace' '.read docs/schema.sql' >$(BUILD)/schema.md
	mv $(BUILD)/schema.md docs/schema.md

# The programs that read the exports, and a browser for the flame graph.
CI_PACKAGES += llvm-19 bolt-19 clang-19 autofdo lcov chromium qemu-user gcc-aarch64-linux-gnu
