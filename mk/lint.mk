C_FILES := $(shell find bpf loader packaging tests -name '*.[ch]')
SCRIPTS := $(shell grep -rlsE '^\#! ?/(usr/)?bin/(env )?(ba)?sh|^\# shellcheck shell' \
	.ci tests packaging)
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c,$(C_FILES)))

.PHONY: lint lint-format lint-layers lint-scripts
lint: all lint-format lint-layers lint-scripts $(TIDY_TARGETS)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

LAYER_OBJECTS := $(patsubst %.c,$(BUILD)/layers/%.o,$(filter loader/%.c,$(C_FILES)))

$(BUILD)/layers/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(DIALECT) -ffunction-sections -fdata-sections -MD -MP -c -o $@ $<

lint-layers: $(LAYER_OBJECTS)
	tests/lint/layers $(BUILD)/layers

-include $(LAYER_OBJECTS:.o=.d)

lint-scripts:
	shellcheck -x $(SCRIPTS)

tidy/bpf/%: bpf/%
	clang-tidy --quiet $< -- $(BPF_DIALECT) -O2 -g

tidy/%: % $(SKELETONS)
	clang-tidy --quiet $< -- $(DIALECT)
