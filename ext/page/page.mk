# The page's scripts and style sheets are compiled in. `make lint` checks the scripts.
TEST_PACKAGES += chromium chromium-driver python3-selenium
CI_PACKAGES += eslint

PAGE_SCRIPTS := $(wildcard ext/page/*.js)

$(BUILD)/ext/page/assets.o: $(patsubst %,$(BUILD)/generated/%.bytes,$(PAGE_SCRIPTS) $(wildcard ext/page/*.css))

.PHONY: lint-scripts
lint: lint-scripts

# Debian's eslint finds its modules by itself only under Debian's Node.
lint-scripts:
	NODE_PATH=/usr/share/nodejs eslint --format unix --no-eslintrc --config ext/page/eslint.json $(PAGE_SCRIPTS)
