# The proofs, and the removal of guards. docs/security.md and docs/guards.md say what they show.
HOST_TESTS += check-guards
IDLE_TESTS += prove

.PHONY: prove check-guards test-guards
prove: dependencies
	@tests/proofs/prove

check-guards:
	@tests/guards/check-list

test-guards: dependencies
	@$(MAKE) $(SUBMAKE_FLAGS) --silent guest-programs
	@set -f; BUILD=$(abspath $(BUILD)) tests/guards/remove $(GUARDS)
