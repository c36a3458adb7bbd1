# Every race, on each kernel, while root disturbs the gate. docs/testing.md has the method.
SOAK_SECONDS ?= 60
SOAK_KERNELS ?= 6.1 6.12 newest

.PHONY: soak
soak: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(BUILD)/guest/test_soak
	@BUILD=$(abspath $(BUILD)) tests/host/soak.sh $(SOAK_SECONDS) $(SOAK_KERNELS)
