# The product is built here; mk/ holds one file for each other job.
VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
WARNINGS := -Wall -Wextra -Wconversion -Werror
DIALECT := -std=gnu17 -D_GNU_SOURCE -DMSRGATE_VERSION='"$(VERSION)"' -iquote . -iquote loader \
	-isystem $(BUILD)/skeleton
LIBS := -lbpf -lyaml -ljson-c -lacl -lz -lm
# -idirafter finds <asm/types.h>, which clang does not look for when it targets BPF.
BPF_DIALECT := -target bpf -mcpu=v3 -std=gnu17 -D__TARGET_ARCH_x86 -iquote . \
	-idirafter /usr/include/x86_64-linux-gnu

MSRGATE := $(BUILD)/bin/msrgate
SOURCES := $(sort $(filter-out loader/tools/preload/%,$(wildcard loader/*/*.c loader/*/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# Three BPF objects: the gate, the programs that `load` attaches for a moment to measure the stack,
# and what holds perf's events for a reservation.
SKELETONS := $(patsubst %,$(BUILD)/skeleton/%.skel.h,gate calibrate holds)
# maps.bpf.c is linked first: bpftool 7.1 misplaces a map that it meets as `extern` before that.
GATE_SOURCES := bpf/maps.bpf.c \
	$(sort $(filter-out bpf/maps.bpf.c bpf/calibrate.bpf.c bpf/holds.bpf.c,$(wildcard bpf/*.bpf.c)))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean
all: $(MSRGATE)

# In a container, `msrgate cdi` puts the host's libraries there. An RPATH, unlike a RUNPATH, also
# holds for the libraries that those need.
CONTAINER_LIBRARIES := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/msrgate/host'

$(MSRGATE): $(OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(CONTAINER_LIBRARIES) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(filter $(BUILD)/obj/loader/gate/%,$(OBJECTS)): | $(SKELETONS)

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_DIALECT) $(WARNINGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -c -o $@ $<

# The kernel would keep each instruction's source line, in up to 500 KiB. They serve only the
# verifier's log and bpftool, so this zeroes their length, 20 bytes into the section .BTF.ext.
DROP_SOURCE_LINES = section=$$(readelf -SW $@ | sed -n 's/.* \.BTF\.ext  *PROGBITS  *0* \([0-9a-f]*\) .*/\1/p') && \
	dd if=/dev/zero of=$@ bs=1 count=4 seek=$$((0x$${section:?} + 20)) conv=notrunc status=none

$(BUILD)/bpf/gate.o: $(GATE_SOURCES:%.c=$(BUILD)/%.o)
$(BUILD)/bpf/calibrate.o: $(BUILD)/bpf/calibrate.bpf.o
$(BUILD)/bpf/holds.o: $(BUILD)/bpf/holds.bpf.o
$(BUILD)/bpf/gate.o $(BUILD)/bpf/calibrate.o $(BUILD)/bpf/holds.o:
	$(BPFTOOL) gen object $@ $^
	$(if $(BPF_SOURCE_LINES),,$(DROP_SOURCE_LINES))

$(BUILD)/skeleton/%.skel.h: $(BUILD)/bpf/%.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
-include $(OBJECTS:.o=.d)
