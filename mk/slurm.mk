# The SPANK plugin. Sites build it against their own Slurm, so `make` alone leaves it out.
SPANK := $(BUILD)/spank_msrgate.so

$(SPANK): packaging/slurm/spank_msrgate.c
	@mkdir -p $(@D)
	$(CC) -std=gnu17 $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $<

.PHONY: spank
spank: $(SPANK)
full-guest-inputs: spank
