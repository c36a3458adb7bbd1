# The QEMU plugin behind `tests/rig/guest --model`. It needs clang, which can promise a tail call.
MODEL_PLUGIN := $(BUILD)/rig/model.so

$(MODEL_PLUGIN): $(wildcard tests/rig/model/*.[ch])
	@mkdir -p $(@D)
	$(CLANG) -std=gnu17 -D_GNU_SOURCE $(WARNINGS) -O2 -g -shared -fPIC -fvisibility=hidden \
		-o $@ $(filter %.c,$^)

guest-programs: $(MODEL_PLUGIN)

# A boot fetches what it lacks. These do that ahead of it.
fetch-kernel-%:
	@tests/rig/guest --only-fetch --kernel $* -- true
fetch-image-%:
	@tests/rig/guest --only-fetch --userland debian --debian $* -- true

.PHONY: rig-inputs
guest-inputs: fetch-kernel-6.1
rig-inputs: fetch-kernel-newest fetch-kernel-6.12 fetch-image-bookworm
full-guest-inputs: fetch-image-trixie

FULL_HOST_TESTS += test-rig
.PHONY: test-rig
test-rig: guest-programs
	BUILD=$(abspath $(BUILD)) tests/host/rig.sh
