# Each tests/unit/test_*.c is one cmocka program; the other files there are shared by all.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,\
	$(filter-out loader/cli/main.c,$(SOURCES)) $(UNIT_SUPPORT))

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) -Wall -Werror $(SANITIZE) -MD -MP -c -o $@ $<

$(filter $(BUILD)/sanitized/loader/gate/%,$(UNIT_OBJECTS)): | $(SKELETONS)

$(BUILD)/sanitized/loader.a: $(UNIT_OBJECTS)
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/loader.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka -pthread

.PHONY: unit-inputs test-unit
unit-inputs: all $(UNIT_TESTS)
test-unit: unit-inputs
	@for test in $(UNIT_TESTS); do MSRGATE=$(abspath $(MSRGATE)) $$test || failed=1; done; \
		exit $${failed:-0}

-include $(UNIT_OBJECTS:.o=.d) $(wildcard $(BUILD)/sanitized/tests/unit/test_*.d)
