# `make test` runs the host targets in HOST_TESTS and the boots in tests/suites/quick.
# `make test-full` runs those in FULL_HOST_TESTS and tests/suites/full. Other files in mk/ add to
# the two lists, and add what their boots need to guest-inputs or full-guest-inputs.
HOST_TESTS += test-unit
FULL_HOST_TESTS += fuzz-short
SUBMAKE_FLAGS := --no-print-directory --output-sync -j$(shell nproc)

.PHONY: dependencies guest-inputs full-guest-inputs test test-full demo
dependencies:
	@tests/rig/install-packages

guest-inputs: guest-programs
full-guest-inputs: guest-inputs

# These install the compiler and its tools first, and so leave the building to a second make.
test: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent guest-inputs $(UNIT_TESTS)
	@BUILD=$(abspath $(BUILD)) tests/rig/run-tests $(HOST_TESTS) tests/suites/quick/*

test-full: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent full-guest-inputs
	@BUILD=$(abspath $(BUILD)) tests/rig/run-tests $(FULL_HOST_TESTS) tests/suites/full/*

demo: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(MODEL_PLUGIN) $(BUILD)/guest/loop
	@BUILD=$(abspath $(BUILD)) tests/rig/guest --model skylake-sp -- bash tests/system/demo.sh
