# docs/performance.md gives the method.
MEASURE := $(BUILD)/bench/measure
# Each run is MODE:KERNEL.
BENCH_RUNS ?= $(foreach mode,instructions clock,$(mode):6.1 $(mode):6.12 $(mode):newest)
BENCH_GUEST_instructions := --smp 1 --qemu '-icount shift=0,sleep=off'
BENCH_GUEST_clock := --smp 2
WEIGHED_CPU ?= --model granite-rapids --model-line 'msr 0x3fed value=128'

# $(call bench_run,MODE KERNEL)
bench_run = tests/rig/guest --kernel $(lastword $1) --userland debian --timeout 300 \
	--cpu Skylake-Server $(BENCH_GUEST_$(firstword $1)) --file $(MEASURE):/usr/local/bin/measure -- \
	tests/bench/calls --cpu GenuineIntel-6-55 $(firstword $1)

$(MEASURE): tests/bench/measure.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) -Wall -Werror $(CFLAGS) -o $@ $< -pthread

.PHONY: bench bench-changes bench-jobs bench-memory bench-here
# Newer kernels count absent CPUs as possible only under a hypervisor that they know.
bench-memory: all $(MODEL_PLUGIN)
	for kernel in 6.1 6.12 newest; do \
		tests/rig/guest --kernel $$kernel --smp 1,maxcpus=256 $(WEIGHED_CPU) \
			--qemu '-machine q35,vmport=on -smbios type=1,serial=VMware' -- tests/bench/memory || exit; \
	done

bench-jobs: all $(MEASURE) $(MODEL_PLUGIN)
	tests/rig/guest --kernel 6.1 --userland debian --model skylake-sp --timeout 300 \
		--smp 1 --file $(MEASURE):/usr/local/bin/measure -- tests/bench/jobs

bench-changes: all $(BUILD)/guest/many-jobs
	tests/rig/guest --kernel 6.1 --timeout 240 $(BENCH_GUEST_instructions) \
		--append 'possible_cpus=256 rcupdate.rcu_expedited=1' -- tests/bench/changes

bench: all $(MEASURE) bench-changes bench-jobs bench-memory
	@$(foreach run,$(BENCH_RUNS),$(call bench_run,$(subst :, ,$(run))) &&) :
	tests/bench/policy-scale $(MSRGATE)
	tests/bench/fleet-scale $(MSRGATE)

# Loads a gate into this machine's kernel, and so is for a machine that you set aside for it.
bench-here: all $(MEASURE)
	PATH=$(abspath $(BUILD)/bin):$(abspath $(BUILD)/bench):$$PATH \
		tests/bench/calls $(BENCH_CPU:%=--cpu %) clock
