# These install what they need first, and so leave the building to a second make.
HOST_TESTS += test-unit fuzz-short
SUBMAKE_FLAGS := --no-print-directory --output-sync -j$(shell nproc)

.PHONY: dependencies guest-inputs test demo
dependencies:
	@tests/rig/install-packages

guest-inputs: guest-programs

test: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent guest-inputs $(UNIT_TESTS)
	@BUILD=$(abspath $(BUILD)) tests/rig/run-tests $(HOST_TESTS)

demo: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all
	@BUILD=$(abspath $(BUILD)) tests/rig/guest -- bash tests/system/demo.sh
