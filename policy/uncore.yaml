# The counters outside the cores that MSRs reach, by kind of box. README.md has the format.
# Addresses and masks follow Linux 6.12's drivers and PCM, and Intel's published events fit them.

# Haswell-EP and Broadwell-EP
UNC_HSX:
  needs: uncore-hsx
  unit: freeze
  at: 0x700
  registers:
    GLOBAL_CTL: {at: 0, role: freeze-31, counting: 0xa0000000, interrupt: 0x4003ffff}
    GLOBAL_STATUS: {at: 1, role: part, counting: 0}
UNC_HSX_CBO#:
  needs: uncore-hsx
  unit: cache
  at: 0xe00
  step: 0x10
  boxes: {most: 24, msr: 0x35, bits: 16-31}
  registers:
    BOX_CTL: {at: 0, role: control, counting: 0x30103}
    CTL: {at: 1-4, role: select, counting: 0xffc6ffff, thread: 0x80000, interrupt: 0x100000}
    FILTER0: {at: 5, role: part, counting: 0xfe03c0, thread: 0x3f}
    FILTER1: {at: 6, role: part, counting: 0xfff0ffff}
    STATUS: {at: 7, role: part, counting: 0}
    CTR: {at: 8-11, role: count, counting: 0xffffffffffff}

# These two are the same from Haswell-EP to Ice Lake-SP.
UNC_HSX_UBOX:
  needs: uncore-at-0x700
  unit: ubox
  shared_by: {die: uncore-skx, package: intel}
  at: 0x700
  registers:
    CONFIG: {at: 2}
    CTL: {at: 5-6, role: select, counting: 0xffc6ffff, interrupt: 0x100000}
    STATUS: {at: 8, role: part, counting: 0}
    CTR: {at: 9-10, role: count, counting: 0xffffffffffff}
UNC_HSX_CLOCK:
  needs: uncore-at-0x700
  unit: ubox
  first_box: 1
  shared_by: {die: uncore-skx, package: intel}
  at: 0x703
  registers:
    CTL: {at: 0, role: select, counting: 0x400000, interrupt: 0x100000}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}
UNC_HSX_PCU:
  needs: uncore-at-0x700
  unit: pcu
  shared_by: {die: uncore-skx, package: intel}
  at: 0x710
  registers:
    BOX_CTL: {at: 0, role: control, counting: 0x30103}
    CTL: {at: 1-4, role: select, counting: 0xffc6ffff, interrupt: 0x100000}
    FILTER: {at: 5, role: part, counting: 0xffffffff}
    STATUS: {at: 6, role: part, counting: 0}
    CTR: {at: 7-10, role: count, counting: 0xffffffffffff}

# Skylake-SP and Cascade Lake, whose largest parts have two dies in a package
UNC_SKX:
  needs: uncore-freeze-63
  unit: freeze
  shared_by: {die: uncore-skx, package: intel}
  at: 0x700
  registers:
    GLOBAL_CTL: {at: 0, role: freeze-63, counting: 0xa000000000000000, interrupt: 0x400000000fffffff}
    GLOBAL_STATUS: {at: 1, role: part, counting: 0}
UNC_SKX_CHA#:
  needs: uncore-skx
  unit: cache
  shared_by: die
  at: 0xe00
  step: 0x10
  boxes: {most: 28, msr: 0x702, bits: 0-5}
  registers:
    BOX_CTL: {at: 0, role: control, counting: 0x30103}
    CTL: {at: 1-4, role: select, counting: 0xffc6ffff, thread: 0x80000, interrupt: 0x100000}
    FILTER0: {at: 5, role: part, counting: 0x7fe1e00, thread: 0x1ff}
    FILTER1: {at: 6, role: part, counting: 0xfffffe3b}
    STATUS: {at: 7, role: part, counting: 0}
    CTR: {at: 8-11, role: count, counting: 0xffffffffffff}
UNC_SKX_IIO#:
  needs: uncore-skx
  shared_by: die
  at: 0xb00
  step: 0x10
  boxes: 6
  registers: {BANDWIDTH: {at: 0-7}, UTILISATION: {at: 8-15}}
UNC_SKX_IIO#_CLOCK:
  {needs: uncore-skx, shared_by: die, at: 0xa45, step: 0x20, boxes: 6, registers: {CTR: {at: 0}}}

# Ice Lake-SP
UNC_ICX_CHA#:
  needs: uncore-icx
  unit: cache
  at: {0: 0xe00, 18: 0xf0a, 34: 0xb60}
  step: 0xe
  boxes: {most: 40, msr: 0x702, bits: 0-5}
  registers:
    BOX_CTL: {at: 0, role: control, counting: 0x30103}
    CTL: {at: 1-4, role: select, counting: 0x3ffffffffc6ffff, thread: 0x80000, interrupt: 0x100000}
    FILTER: {at: 5, role: part, counting: 0, thread: 0x1ff}
    STATUS: {at: 7, role: part, counting: 0}
    CTR: {at: 8-11, role: count, counting: 0xffffffffffff}
UNC_ICX_IIO#:
  {needs: uncore-icx, at: {0: 0xaa0, 3: 0xb30}, step: 0x10, boxes: 6, registers: {IN: {at: 0-7}}}
UNC_ICX_IIO#_CLOCK:
  {needs: uncore-icx, at: {0: 0xa55, 3: 0xae5}, step: 0x20, boxes: 6, registers: {CTR: {at: 0}}}

# Sapphire and Emerald Rapids. From here on a select has no enable bit, and only the discovery
# table tells where the PCUs are.
UNC_SPR_PCU#:
  needs: uncore-table
  unit: pcu
  table: 4
  boxes: 8
  registers:
    BOX_CTL: {at: 0, role: control-8, counting: 0x301}
    CTL: {at: 0-3, role: select-any, counting: 0xff86ffff, interrupt: 0x100000}
    CTR: {at: 0-3, role: count, counting: 0xffffffffffff}
UNC_SPR:
  needs: uncore-spr
  unit: freeze
  at: 0x2ff0
  registers: {GLOBAL_CTL: {at: 0, role: freeze-0, counting: 0x1}, CHA_COUNT: {at: 14}}
UNC_SPR_CHA#:
  needs: uncore-spr
  unit: cache
  at: 0x2000
  step: 0x10
  boxes: {most: 64, msr: 0x2ffe, bits: 0-31}
  registers:
    BOX_CTL: {at: 0, role: control-8, counting: 0x301}
    STATUS: {at: 1, role: part, counting: 0}
    CTL:
      {at: 2-5, role: select-any, counting: 0x33ffffffff86ffff, thread: 0x10000, interrupt: 0x100000}
    CTR: {at: 8-11, role: count, counting: 0xffffffffffff}
    FILTER: {at: 14, role: part, counting: 0, thread: 0x3ff}
UNC_SPR_UBOX:
  needs: uncore-spr
  unit: ubox
  at: 0x2fd0
  registers:
    BOX_CTL: {at: 0, role: control-8, counting: 0x301}
    CTL: {at: 2-3, role: select-any, counting: 0xff86ffff, interrupt: 0x100000}
    CTR: {at: 8-9, role: count, counting: 0xffffffffffff}
UNC_SPR_CLOCK: {needs: uncore-spr, unit: ubox, first_box: 1, at: 0x2fde, registers: UNC_HSX_CLOCK}
UNC_SPR_IIO#:
  {needs: uncore-spr, at: 0x3800, step: 0x10, boxes: 12, registers: {IN: {at: 0-7}, OUT: {at: 8-15}}}
UNC_SPR_IIO#_CLOCK: {needs: uncore-spr, at: 0x340e, step: 0x10, boxes: 12, registers: {CTR: {at: 0}}}

# Granite Rapids, Sierra Forest and Clearwater Forest. Here the table has the global control too.
UNC_GNR_GLOBAL:
  {needs: uncore-gnr, unit: freeze, table: global, registers: {CTL: {at: 0, role: freeze-0, counting: 0x1}}}
UNC_GNR: {needs: uncore-gnr, at: 0x3fed, registers: {CHA_COUNT: {at: 0}}}
UNC_GNR_CHA#:
  needs: uncore-gnr
  unit: cache
  at: 0x2000
  step: 0x10
  boxes: {most: 144, msr: 0x3fed, bits: 0-8}
  registers:
    BOX_CTL: {at: 0, role: control-8, counting: 0x301}
    STATUS: {at: 1, role: part, counting: 0}
    CTL:
      {at: 2-5, role: select-any, counting: 0x78ffffffff86ffff, thread: 0x10000, interrupt: 0x100000}
    CTR: {at: 8-11, role: count, counting: 0xffffffffffff}
    FILTER: {at: 14, role: part, counting: 0, thread: 0x3ff}
UNC_GNR_UBOX: {needs: uncore-gnr, unit: ubox, at: 0x3ff0, registers: UNC_SPR_UBOX}
UNC_GNR_CLOCK:
  needs: uncore-gnr
  unit: ubox
  first_box: 1
  at: 0x3ffd
  registers:
    CTR: {at: 0, role: count, counting: 0xffffffffffff}
    CTL: {at: 1, role: select, counting: 0x400000, interrupt: 0x100000}
UNC_GNR_IIO#:
  needs: uncore-gnr
  at: 0x2e0e
  step: 0x80
  boxes: 16
  registers: {OUT: {at: 0-0x70, step: 0x10}, IN: {at: 0x800-0x870, step: 0x10}}
UNC_GNR_IIO#_CLOCK: {needs: uncore-gnr, at: 0x290e, step: 0x10, boxes: 16, registers: {CTR: {at: 0}}}

# Intel's clients, from Sandy Bridge to Rocket Lake
UNC_SNB:
  needs: uncore-snb
  unit: freeze
  at: 0x391
  registers:
    GLOBAL_CTL: {at: 0, role: freeze-unless-29, counting: 0x20000000, interrupt: 0xc000001f}
UNC_SKL: {needs: uncore-at-0xe01, unit: freeze, at: 0xe01, registers: UNC_SNB}
UNC_SNB_CBO#:
  needs: uncore-snb
  unit: cache
  at: 0x700
  step: 0x10
  boxes: {most: 4, msr: 0x35, bits: 16-31}
  registers:
    CTL: {at: 0-1, role: select, counting: 0x1fc4ffff, interrupt: 0x100000}
    CTR: {at: 6-7, role: count, counting: 0xfffffffffff}
# An eighth box lies elsewhere.
UNC_SKL_CBO#:
  {needs: uncore-skl, unit: cache, at: 0x700, step: 0x10, boxes: {most: 7, msr: 0x35, bits: 16-31},
   registers: UNC_SNB_CBO#}
UNC_ICL_CBO#:
  needs: uncore-icl
  unit: cache
  at: 0x700
  step: 8
  boxes: {most: 8, msr: 0x396, bits: 0-3}
  registers:
    CTL: {at: 0-1, role: select, counting: 0x1fc4ffff, interrupt: 0x100000}
    CTR: {at: 2-3, role: count, counting: 0xfffffffffff}
# Ice Lake has only the second of these two counters.
UNC_SNB_ARB:
  needs: uncore-at-0x3b0
  unit: ubox
  at: 0x3b0
  registers:
    CTR: {at: 0-1, role: count, counting: 0xfffffffffff}
    CTL: {at: 2-3, role: select, counting: 0x1fc4ffff, interrupt: 0x100000}
UNC_SNB_CLOCK: {needs: uncore-at-0x3b0, unit: ubox, first_box: 8, at: 0x394, registers: UNC_HSX_CLOCK}

# Alder and Raptor Lake
UNC_ADL: {needs: uncore-adl, unit: freeze, at: 0x2ff0, registers: UNC_SNB}
UNC_ADL_CBO#:
  needs: uncore-adl
  unit: cache
  at: 0x2000
  step: 8
  boxes: {most: 12, msr: 0x396, bits: 0-3}
  registers:
    CTL: {at: 0-1, role: select, counting: 0x3fc4ffff, interrupt: 0x100000}
    CTR: {at: 2-3, role: count, counting: 0xfffffffffff}
UNC_ADL_ARB#: {needs: uncore-adl, unit: ubox, at: 0x2fd0, step: 8, boxes: 2, registers: UNC_ADL_CBO#}
UNC_ADL_CLOCK: {needs: uncore-adl, unit: ubox, first_box: 8, at: 0x2fde, registers: UNC_HSX_CLOCK}

# Meteor, Arrow and Lunar Lake
UNC_MTL: {needs: uncore-at-0x2400, unit: freeze, at: 0x240e, registers: UNC_SNB}
UNC_MTL_SOC: {needs: uncore-mtl, unit: freeze, at: 0x200e, registers: UNC_SNB}
UNC_MTL_CBO#:
  needs: uncore-mtl
  unit: cache
  at: 0x2442
  step: 0x10
  boxes: {most: 12, msr: 0x396, bits: 0-3}
  registers:
    CTL: {at: 0-1, role: select, counting: 0x3fc4ffff, interrupt: 0x100000}
    CTR: {at: 6-7, role: count, counting: 0xffffffffffff}
UNC_LNL_CBO#: {needs: uncore-lnl, unit: cache, at: 0x2442, step: 0x10, boxes: 4, registers: UNC_MTL_CBO#}
UNC_MTL_HAC_ARB#:
  {needs: uncore-mtl, unit: ubox, at: 0x2012, step: 0x10, boxes: 2, registers: UNC_MTL_CBO#}
UNC_MTL_ARB#:
  {needs: uncore-at-0x2400, unit: ubox, first_box: 2, at: 0x2412, step: 0x10, boxes: 2,
   registers: UNC_MTL_CBO#}
UNC_MTL_HAC_CBO#:
  {needs: uncore-mtl, unit: ubox, first_box: 4, at: 0x2042, step: 0x10, boxes: 2,
   registers: UNC_MTL_CBO#}
UNC_MTL_CLOCK:
  needs: uncore-mtl
  unit: ubox
  first_box: 8
  at: 0x2402
  registers:
    CTL: {at: 0, role: select, counting: 0x400000, interrupt: 0x100000}
    CTR: {at: 6, role: count, counting: 0xffffffffffff}

# AMD, where each counter stands alone
UNC_ZEN2_L3_#:
  needs: [uncore-zen2, amd-l3-counters]
  unit: l3
  shared_by: l3
  at: 0xc0010230
  step: 2
  boxes: 6
  registers:
    CTL:
      {at: 0, role: select, counting: 0xf00000040ffff, all_threads: 0xff00000000000000,
       interrupt: 0x100000}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}
UNC_ZEN3_L3_#:
  needs: [uncore-l3-by-core, amd-l3-counters]
  unit: l3
  shared_by: l3
  at: 0xc0010230
  step: 2
  boxes: 6
  registers:
    CTL:
      {at: 0, role: select, counting: 0x740000040ffff, all_threads: 0x300800000000000,
       thread: 0x1c0000000000, interrupt: 0x100000}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}
UNC_ZEN2_DF#:
  needs: [uncore-four-df, amd-fabric-counters]
  unit: fabric
  at: 0xc0010240
  step: 2
  boxes: 4
  registers:
    CTL: {at: 0, role: select, counting: 0x1800000f0040ffff, interrupt: 0x1f000100000}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}
UNC_ZEN4_DF#:
  needs: [uncore-zen4, amd-fabric-counters, amd-perfmon-2]
  unit: fabric
  at: 0xc0010240
  step: 2
  boxes: {most: 16, leaf: 0x80000022, bits: 10-15}
  registers:
    CTL: {at: 0, role: select, counting: 0x3f0f40ffff, interrupt: 0x100000}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}
UNC_ZEN4_UMC#:
  needs: [uncore-zen4, amd-perfmon-2]
  unit: umc
  at: 0xc0010800
  step: 2
  boxes: {most: 64, leaf: 0x80000022, bits: 16-23}
  registers:
    CTL: {at: 0, role: select-31, counting: 0x800003ff}
    CTR: {at: 1, role: count, counting: 0xffffffffffff}

# RDT. The mask leaves out the RMID, so a user sees RMID 0, which is everybody's without resctrl.
IA32_QM:
  only_with: rdt-monitoring
  unit: rdt
  shared_by: l3
  at: 0xc8d
  registers: {EVTSEL: {at: 0, role: select-any, counting: 0x3}, CTR: {at: 1, role: count}}
