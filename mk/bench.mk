# docs/performance.md gives the method.
MEASURE := $(BUILD)/bench/measure
BENCH_KERNELS ?= 6.1 6.12 newest
BENCH_MODES ?= instructions clock memory
BENCH_GUEST_instructions := --smp 1 --qemu '-icount shift=0,sleep=off'
BENCH_GUEST_clock := --smp 2
# The most that QEMU emulates. The gate sizes its maps by possible CPUs.
BENCH_GUEST_memory := --smp 1,maxcpus=255

$(MEASURE): tests/bench/measure.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) -Wall -Werror $(CFLAGS) -o $@ $< -pthread

.PHONY: bench bench-here
bench: all $(MEASURE)
	@set -e; for kernel in $(BENCH_KERNELS); do $(foreach mode,$(BENCH_MODES),\
		tests/rig/guest --kernel $$kernel --userland debian --timeout 600 $(BENCH_GUEST_$(mode)) \
			--file $(MEASURE):/usr/local/bin/measure -- \
			tests/bench/calls --cpu GenuineIntel-6-55 $(mode);) done

# Loads a gate into this machine's kernel, and so is for a machine that you set aside for it.
bench-here: all $(MEASURE)
	PATH=$(abspath $(BUILD)/bin):$(abspath $(BUILD)/bench):$$PATH tests/bench/calls clock
