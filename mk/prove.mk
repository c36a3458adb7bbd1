# The proofs, and the removal of guards. docs/security.md and docs/guards.md say what they show.
HOST_TESTS += prove

.PHONY: prove
prove: dependencies
	@tests/proofs/prove
