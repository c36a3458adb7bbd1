# libFuzzer over both readers, seeded from tests/fixtures. `make fuzz` keeps its corpus and runs each
# for FUZZ_SECONDS; `make fuzz-short` starts afresh from a fixed seed. Failing inputs land in build/fuzz.
FUZZ_SECONDS ?= 300
FUZZERS := $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz/%,$(wildcard tests/fuzz/*.c))
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(wildcard loader/policy/*.c) \
	$(addprefix loader/util/,account.c cgroup.c cpuset.c directory.c file.c memory.c number.c report.c \
	suggest.c))
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(DIALECT) $(WARNINGS) $(FUZZ_FLAGS) -MD -MP -c -o $@ $<

$(FUZZERS): $(BUILD)/fuzz/%: $(BUILD)/fuzz/tests/fuzz/%.o $(FUZZ_OBJECTS)
	$(CLANG) $(FUZZ_FLAGS) -o $@ $^ -lyaml

# $(call fuzz_each,CORPUS SUFFIX,OPTIONS)
fuzz_each = set -e; for fuzzer in $(FUZZERS); do mkdir -p $$fuzzer.$(1); \
	$$fuzzer $(2) -max_len=4096 -timeout=120 -close_fd_mask=2 -artifact_prefix=$$fuzzer. \
	$$fuzzer.$(1) tests/fixtures; done

.PHONY: fuzz fuzz-short
fuzz: $(FUZZERS)
	$(call fuzz_each,corpus,-max_total_time=$(FUZZ_SECONDS))

fuzz-short: $(FUZZERS)
	rm -rf $(FUZZERS:=.short)
	$(call fuzz_each,short,-seed=1 -runs=60000 -verbosity=0)

-include $(FUZZ_OBJECTS:.o=.d) $(wildcard $(BUILD)/fuzz/tests/fuzz/*.d)
