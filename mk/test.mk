# `make test` runs the boots in tests/suites/quick, IDLE_TESTS beside them, and then HOST_TESTS.
# `make test-full` does the same with tests/suites/full and the FULL_ lists. Other files in mk/ add
# to the lists, and add what their boots need to guest-inputs or full-guest-inputs. An idle test may
# stand still for many seconds, so it must not boot a guest or depend on a clock.
HOST_TESTS += test-unit
FULL_IDLE_TESTS += fuzz-short
SUBMAKE_FLAGS := --no-print-directory --output-sync -j$(shell nproc)
RUN_TESTS = BUILD=$(abspath $(BUILD)) tests/rig/run-tests

.PHONY: dependencies guest-inputs full-guest-inputs ready test test-full test-all demo
dependencies:
	@tests/rig/install-packages

guest-inputs: guest-programs
full-guest-inputs: guest-inputs

# This installs the compiler and its tools first, and so leaves the building to a second make.
ready: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent guest-inputs

test: ready
	@$(RUN_TESTS) rig-inputs unit-inputs $(IDLE_TESTS) -- tests/suites/quick/* $(HOST_TESTS)

test-full: ready
	@$(RUN_TESTS) full-guest-inputs rig-inputs $(FULL_IDLE_TESTS) -- \
		full-guest-inputs tests/suites/full/* $(FULL_HOST_TESTS)

# Both, and lint. In one run, the idle work spreads over all the boots.
test-all: ready
	@$(RUN_TESTS) rig-inputs full-guest-inputs unit-inputs $(IDLE_TESTS) $(FULL_IDLE_TESTS) lint -- \
		tests/suites/quick/* full-guest-inputs tests/suites/full/* $(HOST_TESTS) $(FULL_HOST_TESTS)

demo: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(MODEL_PLUGIN) $(BUILD)/guest/loop
	@BUILD=$(abspath $(BUILD)) tests/rig/guest --model skylake-sp -- bash tests/system/demo.sh
