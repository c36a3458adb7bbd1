# What sets CPUs apart. A feature whose value is a map is tested with CPUID. One whose value is text
# is given to models in models.yaml. A list is a bundle of earlier features. README.md has the
# format.

intel: any Intel CPU
amd: any AMD or Hygon CPU

aperf: {leaf: 6, in: ecx, bits: 0}
energy-bias: {leaf: 6, in: ecx, bits: 3, needs: intel}
hwp: {leaf: 6, in: eax, bits: 7, needs: intel}
hybrid: {leaf: 7, in: edx, bits: 15, needs: intel}
tsx: {leaf: 7, in: ebx, bits: [4, 11], needs: intel}
perf-capabilities: {leaf: 1, in: ecx, bits: 15, needs: intel}
perfmon-2: {leaf: 0xa, in: eax, bits: 0-7, at_least: 2, needs: intel}
perfmon-3: {leaf: 0xa, in: eax, bits: 0-7, at_least: 3, needs: intel}
perfmon-4: {leaf: 0xa, in: eax, bits: 0-7, at_least: 4, needs: intel}
perfmon-6: {leaf: 0xa, in: eax, bits: 0-7, at_least: 6, needs: intel}
anythread-deprecated: {leaf: 0xa, in: edx, bits: 15, needs: intel}
perfmon-extended: {leaf: 7, subleaf: 1, in: eax, bits: 8, needs: intel}
counter-bitmaps: {leaf: 0x23, in: eax, bits: 1, needs: perfmon-extended}
umask2: {leaf: 0x23, in: ebx, bits: 0, needs: perfmon-extended}
equal-compare: {leaf: 0x23, in: ebx, bits: 1, needs: perfmon-extended}
rdt-monitoring: {leaf: 0xf, in: edx, bits: 1}
rdt-traffic: {leaf: 0xf, subleaf: 1, in: edx, bits: 1, needs: rdt-monitoring}
rdt: [rdt-monitoring, rdt-traffic]

amd-core-counters: {leaf: 0x80000001, in: ecx, bits: 23, needs: amd}
amd-fabric-counters: {leaf: 0x80000001, in: ecx, bits: 24, needs: amd}
amd-l3-counters: {leaf: 0x80000001, in: ecx, bits: 28, needs: amd}
amd-perfmon-2: {leaf: 0x80000022, in: eax, bits: 0, needs: amd}
amd-pstates: {leaf: 0x80000007, in: edx, bits: 7, needs: amd}
amd-frequency-copies: {leaf: 0x80000007, in: edx, bits: 10, needs: amd}
amd-rapl: {leaf: 0x80000007, in: edx, bits: 14, needs: amd}
amd-irperf: {leaf: 0x80000008, in: ebx, bits: 1, needs: amd}
amd-cppc: {leaf: 0x80000008, in: ebx, bits: 27, needs: amd}
amd-prefetch-control: {leaf: 0x80000021, in: eax, bits: 13, needs: amd}

platform-registers: Nehalem's and Silvermont's registers for frequency, idle and temperature
smi-count: MSR_SMI_COUNT
pperf: MSR_PPERF
perf-metrics: top-down metrics beside fixed counter 3
load-latency: MSR_PEBS_LD_LAT
frontend: MSR_PEBS_FRONTEND
frontend-wide: its event code has four bits
limit-reasons: 0x690 holds throttling reasons rather than a branch address
turbo-ratios: the low byte of MSR_TURBO_RATIO_LIMIT is the highest ratio of every core
bus-100mhz: a step of every frequency ratio is 100 MHz
uncore-ratio: MSR_UNCORE_RATIO_LIMIT
prefetch: MSR_MISC_FEATURE_CONTROL turns off the L1 and L2 prefetchers
prefetch-four: and the adjacent-line and instruction-pointer ones
l2-per-module: several cores share an L2 cache, and so its prefetchers
filters-per-core: SMT siblings share the offcore and load-latency registers
offcore-per-module: the cores of a module share the offcore registers
uncore-at-0x391: 0x391 controls the uncore counters, rather than setting overflow flags
uncore-from-0xc00: 0xc00 to 0xfff are uncore counters, not cache allocation or branch records
ratios: [turbo-ratios, bus-100mhz]

c1: core C1 residency
c3: core C3 residency
c6: core C6 residency
c7: core C7 residency
knights-c6: core C6 residency, at 0x3ff
module-c6: module C6 residency
pc2: package C2 residency
pc3: package C3 residency
pc6: package C6 residency
pc7: package C7 residency
pc8: package C8 residency
pc9: package C9 residency
pc10: package C10 residency
atom-pc2-pc4: package C2 and C4 residency, at 0x3f8 and 0x3f9
atom-pc6: package C6 residency, at 0x3fa
pc2-pc7: [pc2, pc3, pc6, pc7]
pc2-pc10: [pc2-pc7, pc8, pc9, pc10]
nehalem-idle: [c3, c6, pc3, pc6, pc7]
sandy-bridge-idle: [c3, c6, c7, pc2-pc7]
deep-idle: [c3, c6, c7, pc2-pc10]
ice-lake-idle: [c1, c6, c7, pc2-pc10]
lunar-lake-idle: [c1, c6, c7, pc2, pc6, pc10]
server-idle: [c1, c6, pc2, pc6]

rapl: the RAPL unit register and the package domain
rapl-cores: the cores' domain
rapl-graphics: the graphics domain
rapl-dram: the memory domain
rapl-platform: the platform domain
rapl-multiplies: the RAPL units are 2^n mW and 2^n microjoules
fixed-dram-unit: memory energy ignores the unit register
fixed-platform-unit: platform energy ignores the unit register
rapl-client: [rapl, rapl-cores, rapl-graphics, rapl-dram]
rapl-all: [rapl-client, rapl-platform]
rapl-server: [rapl, rapl-cores, rapl-dram]
rapl-new-server: [rapl, rapl-dram, rapl-platform]

offcore-0: MSR_OFFCORE_RSP_0
offcore-1: MSR_OFFCORE_RSP_1
offcore: [offcore-0, offcore-1]
offcore-nehalem: a layout of those registers
offcore-sandy-bridge: a layout
offcore-sandy-bridge-ep: a layout
offcore-ice-lake: a layout
offcore-golden-cove: a layout
offcore-lion-cove: a layout
offcore-silvermont: a layout
offcore-goldmont: a layout
offcore-tremont: a layout
offcore-gracemont: a layout
offcore-crestmont: a layout
offcore-knights: a layout
off-module: MSR_OMR_0 to MSR_OMR_3, which succeed the offcore registers
off-module-wide: the efficiency cores' layout of those

uncore-hsx: the boxes of Haswell-EP and Broadwell-EP
uncore-skx: of Skylake-SP and Cascade Lake
uncore-icx: of Ice Lake-SP
uncore-spr: of Sapphire and Emerald Rapids
uncore-gnr: of Granite Rapids and its efficiency-core relatives
uncore-snb: of the clients from Sandy Bridge to Broadwell
uncore-skl: from Skylake to Comet Lake
uncore-icl: from Ice Lake to Rocket Lake
uncore-adl: of Alder and Raptor Lake
uncore-mtl: of Meteor and Arrow Lake
uncore-lnl: of Lunar Lake
uncore-zen2: the L3 counters of Zen 2
uncore-l3-by-core: and of later cores
uncore-four-df: the data fabric's counters of Zen 2 and 3
uncore-zen4: those of Zen 4 and 5, and their memory controllers'
uncore-table: a discovery table locates the PCUs
uncore-at-0x700: a server's UBox and PCU
uncore-freeze-63: bit 63 of 0x700 freezes every box
uncore-at-0x3b0: a client's arbiter and clock
uncore-at-0xe01: a client's global control
uncore-at-0x2400: that of Meteor Lake and later, and their arbiters
hsx-boxes: [uncore-hsx, uncore-at-0x700]
skx-boxes: [uncore-skx, uncore-at-0x700, uncore-freeze-63]
icx-boxes: [uncore-icx, uncore-at-0x700, uncore-freeze-63]
spr-boxes: [uncore-spr, uncore-table]
gnr-boxes: [uncore-gnr, uncore-table]
snb-boxes: [uncore-at-0x391, uncore-snb, uncore-at-0x3b0]
skl-boxes: [uncore-skl, uncore-at-0x3b0, uncore-at-0xe01]
icl-boxes: [uncore-icl, uncore-at-0x3b0, uncore-at-0xe01]
mtl-boxes: [uncore-mtl, uncore-at-0x2400]
lnl-boxes: [uncore-lnl, uncore-at-0x2400]
zen2-boxes: [uncore-zen2, uncore-four-df]
zen3-boxes: [uncore-l3-by-core, uncore-four-df]
zen4-boxes: [uncore-l3-by-core, uncore-zen4]
