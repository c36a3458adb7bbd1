# Registers and their bit fields, in groups that share a condition. Naming a register here grants
# nothing. README.md has the format.

# Intel's counters
- needs: intel
  registers:
    IA32_PERFEVTSEL#:
      msr: 0x186
      each: general
      count: 10
      only: 0-7
      role: select
      fields:
        EVENT: 0-7
        UMASK: 8-15
        USR: 16
        OS: {bits: 17, effect: would count in ring 0}
        EDGE: 18
        PC: {bits: 19, effect: would drive a processor pin}
        INT: {bits: 20, danger: would raise interrupts}
        ANY:
          {bits: 21, needs: perfmon-3, unless: anythread-deprecated,
           effect: would count the sibling thread}
        EN: 22
        INV: 23
        CMASK: 24-31
        IN_TX: {bits: 32, needs: tsx}
        IN_TXCP: {bits: 33, needs: tsx, only: 2}
        ADAPTIVE: {bits: 34, danger: would change the PEBS records written to memory}
        LBR_LOG: {bits: 35, danger: would change the kernel's branch records}
        EQ: {bits: 36, needs: equal-compare}
        RDPMC_DISABLE: {bits: 37, danger: would change who can use RDPMC}
        UMASK2: {bits: 40-47, needs: umask2}
    IA32_PERFCTR#:
      {msr: 0xc1, each: general, count: 10, only: 0-7, role: count, fields: {COUNT: 0-63}}
    IA32_PMC#:
      {msr: 0x4c1, needs: perf-capabilities, each: general, count: 10, only: 0-7, role: count,
       fields: {COUNT: {bits: 0-63, width: general}}}
    IA32_FIXED_CTR#:
      {msr: 0x309, each: fixed, count: 7, only: 0-3, role: count,
       fields: {COUNT: {bits: 0-63, width: fixed}}}
    IA32_PERF_CAPABILITIES: {msr: 0x345, needs: perf-capabilities}
    IA32_PERF_METRICS: {msr: 0x329, needs: perf-metrics, role: count, counter: 35}
    IA32_PERF_GLOBAL_INUSE: {msr: 0x392, needs: perfmon-4, about_counters: true}
    MSR_OFFCORE_RSP_0:
      msr: 0x1a6
      needs: offcore-0
      role: filter
      counter: 0
      shared_by: {core: filters-per-core, module: offcore-per-module}
      fields:
        MATCH_NHM: {mask: 0xffff, needs: offcore-nehalem}
        MATCH_SNB: {mask: 0x3f807f8fff, needs: offcore-sandy-bridge}
        MATCH_SNB_EP: {mask: 0x3fffff8fff, needs: offcore-sandy-bridge-ep}
        MATCH_ICL: {mask: 0x3fffffbfff, needs: offcore-ice-lake}
        MATCH_GLC: {mask: 0x3fffffffff, needs: offcore-golden-cove}
        MATCH_LNC: {mask: 0xfffffffffff, needs: offcore-lion-cove}
        MATCH_SLM: {mask: 0x368005ffff, needs: offcore-silvermont}
        MATCH_GLM: {mask: 0x360005ffbf, needs: offcore-goldmont}
        MATCH_TNT: {mask: 0xff0ffffff9fff, needs: offcore-tremont}
        MATCH_GRT: {mask: 0x3f03fffffffff, needs: offcore-gracemont}
        MATCH_CMT: {mask: 0xff3ffffffffff, needs: offcore-crestmont}
        MATCH_KNL: {mask: 0x399ffbb6e7, needs: offcore-knights}
        # The remaining fields exist in only one of the two offcore registers.
        FIRST_LATENCY_SLM: {bits: 38, needs: offcore-silvermont}
        FIRST_LATENCY_GLM: {bits: 38, needs: offcore-goldmont}
        FIRST_LATENCY_KNL: {bits: 38, needs: offcore-knights}
        FIRST_LATENCY_TNT: {bits: 63, needs: offcore-tremont}
        FIRST_LATENCY_GRT: {bits: 63, needs: offcore-gracemont}
        FIRST_LATENCY_CMT: {bits: 63, needs: offcore-crestmont}
        SECOND_MATCH_KNL: {mask: 0x4900, needs: offcore-knights}
    MSR_OFFCORE_RSP_1:
      {msr: 0x1a7, needs: offcore-1, role: filter, counter: 1, fields: MSR_OFFCORE_RSP_0,
       shared_by: {core: filters-per-core, module: offcore-per-module}}
    # The gate tracks the owners of only four filters. So MSR_OMR_2 shares its owner with
    # MSR_PEBS_FRONTEND, and MSR_OMR_3 with MSR_PEBS_LD_LAT.
    MSR_OMR_#:
      msr: 0x3e0
      needs: off-module
      count: 4
      role: filter
      fields:
        MATCH: {mask: 0x40ffffff0000ffff}
        WIDE_MATCH: {mask: 0x80000000ffff0000, needs: off-module-wide}
    MSR_PEBS_FRONTEND:
      {msr: 0x3f7, needs: frontend, role: filter, counter: 2,
       fields: {FILTER: {mask: 0x7fff17}, WIDE_FILTER: {bits: 3, needs: frontend-wide}}}
    MSR_PEBS_LD_LAT:
      {msr: 0x3f6, needs: load-latency, role: filter, counter: 3, fields: {THRESHOLD: 0-15},
       shared_by: {core: filters-per-core}}

- needs: perfmon-2
  registers:
    IA32_FIXED_CTR_CTRL:
      msr: 0x38d
      role: fixed
      fields:
        OS#: {bits: 0, each: fixed, step: 4, effect: would count in ring 0}
        USR#: {bits: 1, each: fixed, step: 4}
        ANY#:
          {bits: 2, each: fixed, step: 4, needs: perfmon-3, unless: anythread-deprecated,
           effect: would count the sibling thread}
        PMI#: {bits: 3, each: fixed, step: 4, danger: would raise interrupts}
        ADAPTIVE#:
          {bits: 32, each: fixed, step: 4, danger: would change the PEBS records written to memory}
        RDPMC_DISABLE#: {bits: 33, each: fixed, step: 4, danger: would change who can use RDPMC}
    IA32_PERF_GLOBAL_STATUS: {msr: 0x38e, about_counters: true}
    IA32_PERF_GLOBAL_CTRL:
      msr: 0x38f
      role: global
      fields:
        PMC#: {bits: 0, each: general}
        FIXED#: {bits: 32, each: fixed}
        METRICS: {bits: 48, needs: perf-metrics}
    IA32_PERF_GLOBAL_OVF_CTRL:
      msr: 0x390
      role: overflow
      fields:
        PMC#: {bits: 0, each: general}
        FIXED#: {bits: 32, each: fixed}
        METRICS: {bits: 48, needs: perf-metrics}
        BUFFER: 62
        CONDITION: 63
    IA32_PERF_GLOBAL_STATUS_SET: {msr: 0x391, needs: perfmon-4, about_counters: true}
    MSR_UNC_PERF_GLOBAL_CTRL:
      {msr: 0x391, needs: uncore-at-0x391, shared_by: package, about_counters: true}
    IA32_PEBS_ENABLE: {msr: 0x3f1, about_counters: true}

- needs: perfmon-6
  registers:
    IA32_PMC_GP#_CTR:
      {msr: 0x1900, each: general, count: 16, step: 4, role: count, fields: IA32_PMC#}
    IA32_PMC_GP#_CFG_A:
      {msr: 0x1901, each: general, count: 16, step: 4, role: select, fields: IA32_PERFEVTSEL#}
    IA32_PMC_FX#_CTR:
      {msr: 0x1980, each: fixed, count: 8, step: 4, role: count, fields: IA32_FIXED_CTR#}

# Time, idle states and energy
- registers:
    IA32_TIME_STAMP_COUNTER: 0x10
    IA32_BIOS_SIGN_ID: 0x8b
    IA32_PERF_STATUS: {msr: 0x198, only_with: intel}
    IA32_MPERF: {msr: 0xe7, needs: aperf}
    IA32_APERF: {msr: 0xe8, needs: aperf}
    MSR_PPERF: {msr: 0x64e, needs: pperf}
    MSR_SMI_COUNT: {msr: 0x34, needs: smi-count}
    MSR_CORE_C1_RESIDENCY: {msr: 0x660, needs: c1, shared_by: core}
    MSR_CORE_C3_RESIDENCY: {msr: 0x3fc, needs: c3, shared_by: core}
    MSR_CORE_C6_RESIDENCY: {msr: 0x3fd, needs: c6, shared_by: core}
    MSR_CORE_C7_RESIDENCY: {msr: 0x3fe, needs: c7, shared_by: core}
    MSR_KNL_CORE_C6_RESIDENCY: {msr: 0x3ff, needs: knights-c6, shared_by: core}
    MSR_MODULE_C6_RESIDENCY: {msr: 0x664, needs: module-c6, shared_by: module}
    MSR_PKG_C2_RESIDENCY: {msr: 0x60d, needs: pc2, shared_by: package}
    MSR_PKG_C3_RESIDENCY: {msr: 0x3f8, needs: pc3, shared_by: package}
    MSR_PKG_C6_RESIDENCY: {msr: 0x3f9, needs: pc6, shared_by: package}
    MSR_PKG_C7_RESIDENCY: {msr: 0x3fa, needs: pc7, shared_by: package}
    MSR_PKG_C8_RESIDENCY: {msr: 0x630, needs: pc8, shared_by: package}
    MSR_PKG_C9_RESIDENCY: {msr: 0x631, needs: pc9, shared_by: package}
    MSR_PKG_C10_RESIDENCY: {msr: 0x632, needs: pc10, shared_by: package}
    MSR_ATOM_PKG_C2_RESIDENCY: {msr: 0x3f8, needs: atom-pc2-pc4, shared_by: package}
    MSR_ATOM_PKG_C4_RESIDENCY: {msr: 0x3f9, needs: atom-pc2-pc4, shared_by: package}
    MSR_ATOM_PKG_C6_RESIDENCY: {msr: 0x3fa, needs: atom-pc6, shared_by: package}

- needs: rapl
  registers:
    MSR_RAPL_POWER_UNIT: {msr: 0x606, shared_by: package}
    MSR_PKG_ENERGY_STATUS: {msr: 0x611, shared_by: package}
    MSR_PP0_ENERGY_STATUS: {msr: 0x639, needs: rapl-cores, shared_by: package}
    MSR_PP1_ENERGY_STATUS: {msr: 0x641, needs: rapl-graphics, shared_by: package}
    MSR_DRAM_ENERGY_STATUS:
      {msr: 0x619, needs: rapl-dram, shared_by: package,
       fixed_unit: {needs: fixed-dram-unit, exponent: 16}}
    MSR_PLATFORM_ENERGY_STATUS:
      {msr: 0x64d, needs: rapl-platform, shared_by: package,
       fixed_unit: {needs: fixed-platform-unit, exponent: 0}}
    MSR_PKG_POWER_LIMIT:
      msr: 0x610
      shared_by: package
      fields:
        PL1_POWER: {bits: 0-14, unit: power}
        PL1_ENABLE: 15
        PL1_CLAMP: 16
        PL1_WINDOW: 17-23
        PL2_POWER: {bits: 32-46, unit: power}
        PL2_ENABLE: 47
        PL2_CLAMP: 48
        PL2_WINDOW: 49-55
        LOCK: {bits: 63, danger: would lock the limits until reset}
    MSR_PLATFORM_POWER_LIMIT:
      {msr: 0x65c, shared_by: package, fields: {LOCK: {bits: 63,
       danger: would lock the limits until reset}}}
    MSR_DRAM_POWER_LIMIT:
      msr: 0x618
      needs: rapl-dram
      shared_by: package
      fields:
        POWER: {bits: 0-14, unit: power}
        ENABLE: 15
        WINDOW: 17-23
        LOCK: {bits: 31, danger: would lock the limit until reset}
    MSR_PP0_POWER_LIMIT: {msr: 0x638, shared_by: package, fields: MSR_DRAM_POWER_LIMIT}
    MSR_PP1_POWER_LIMIT: {msr: 0x640, shared_by: package, fields: MSR_DRAM_POWER_LIMIT}
    MSR_PKG_POWER_INFO:
      {msr: 0x614, shared_by: package, fields: {THERMAL_SPEC: 0-14, MIN: 16-30, MAX: 32-46}}
    MSR_DRAM_POWER_INFO:
      {msr: 0x61c, needs: rapl-dram, shared_by: package, fields: MSR_PKG_POWER_INFO}
    MSR_PKG_PERF_STATUS: {msr: 0x613, shared_by: package}
    MSR_DRAM_PERF_STATUS: {msr: 0x61b, needs: rapl-dram, shared_by: package}
    MSR_PP0_PERF_STATUS: {msr: 0x63b, shared_by: package}
    MSR_PP0_POLICY: {msr: 0x63a, shared_by: package}
    MSR_PP1_POLICY: {msr: 0x642, shared_by: package}

# Intel's frequency, idle and thermal settings. Few models have them all; reading one that is
# absent faults, as it does for root.
- needs: platform-registers
  registers:
    IA32_FEATURE_CONTROL: 0x3a
    IA32_SPEC_CTRL: 0x48
    MSR_FSB_FREQ: 0xcd
    MSR_PLATFORM_INFO:
      {msr: 0xce, shared_by: package, fields: {BASE_RATIO: 8-15, LOWEST_RATIO: 40-47}}
    MSR_PKG_CST_CONFIG_CONTROL: {msr: 0xe2, shared_by: {core: intel, module: l2-per-module}}
    IA32_ARCH_CAPABILITIES: 0x10a
    MSR_TSX_FORCE_ABORT: 0x10f
    IA32_PERF_CTL:
      {msr: 0x199,
       fields: {RATIO: {bits: 8-15, needs: turbo-ratios, unit: ratio}, TURBO_DISENGAGE: 32}}
    IA32_THERM_INTERRUPT: {msr: 0x19b, shared_by: core}
    IA32_THERM_STATUS: {msr: 0x19c, shared_by: core}
    IA32_MISC_ENABLE: 0x1a0
    MSR_TEMPERATURE_TARGET: {msr: 0x1a2, shared_by: package}
    MSR_MISC_FEATURE_CONTROL:
      msr: 0x1a4
      shared_by: {core: intel, module: l2-per-module}
      fields:
        L2_PREFETCH_OFF: {bits: 0, needs: prefetch}
        ADJACENT_PREFETCH_OFF: {bits: 1, needs: prefetch-four}
        L1_PREFETCH_OFF: {bits: 2, needs: prefetch}
        IP_PREFETCH_OFF: {bits: 3, needs: prefetch-four}
    MSR_MISC_PWR_MGMT: {msr: 0x1aa, shared_by: package}
    MSR_TURBO_RATIO_LIMIT:
      {msr: 0x1ad, shared_by: package, fields: {HIGHEST_RATIO: {bits: 0-7, unit: ratio}}}
    MSR_TURBO_RATIO_LIMIT1: {msr: 0x1ae, shared_by: package}
    MSR_TURBO_RATIO_LIMIT2: {msr: 0x1af, shared_by: package}
    IA32_PACKAGE_THERM_STATUS: {msr: 0x1b1, shared_by: package}
    IA32_PACKAGE_THERM_INTERRUPT: {msr: 0x1b2, shared_by: package}
    MSR_POWER_CTL: {msr: 0x1fc, shared_by: package}
    MSR_VR_CURRENT_CONFIG:
      {msr: 0x601, shared_by: package, fields: {LOCK: {bits: 31,
       danger: would lock the setting until reset}}}
    MSR_PKGC3_IRTL: {msr: 0x60a, shared_by: package}
    MSR_PKGC6_IRTL: {msr: 0x60b, shared_by: package}
    MSR_PKGC7_IRTL: {msr: 0x60c, shared_by: package}
    MSR_PKGC8_IRTL: {msr: 0x633, shared_by: package}
    MSR_PKGC9_IRTL: {msr: 0x634, shared_by: package}
    MSR_PKGC10_IRTL: {msr: 0x635, shared_by: package}
    MSR_UNCORE_RATIO_LIMIT:
      msr: 0x620
      shared_by: package
      fields:
        MAX_RATIO: {bits: 0-6, needs: uncore-ratio, unit: ratio}
        MIN_RATIO: {bits: 8-14, needs: uncore-ratio, unit: ratio}
    MSR_UNCORE_PERF_STATUS: {msr: 0x621, shared_by: package}
    MSR_CONFIG_TDP_NOMINAL: {msr: 0x648, shared_by: package}
    MSR_CONFIG_TDP_LEVEL_1: {msr: 0x649, shared_by: package}
    MSR_CONFIG_TDP_LEVEL_2: {msr: 0x64a, shared_by: package}
    MSR_CONFIG_TDP_CONTROL: {msr: 0x64b, shared_by: package, fields: MSR_VR_CURRENT_CONFIG}
    MSR_TURBO_ACTIVATION_RATIO: {msr: 0x64c, shared_by: package, fields: MSR_VR_CURRENT_CONFIG}
    MSR_SECONDARY_TURBO_RATIO_LIMIT: {msr: 0x650, shared_by: package}
    MSR_PKG_WEIGHTED_CORE_C0_RES: {msr: 0x658, shared_by: package}
    MSR_PKG_ANY_CORE_C0_RES: {msr: 0x659, shared_by: package}
    MSR_PKG_ANY_GFXE_C0_RES: {msr: 0x65a, shared_by: package}
    MSR_PKG_BOTH_CORE_GFXE_C0_RES: {msr: 0x65b, shared_by: package}
    MSR_CC6_DEMOTION_POLICY_CONFIG: {msr: 0x668, needs: atom-pc6, shared_by: package}
    MSR_MC6_DEMOTION_POLICY_CONFIG: {msr: 0x669, needs: atom-pc6, shared_by: package}
    MSR_ATOM_CORE_RATIOS: {msr: 0x66a, needs: atom-pc6}
    MSR_ATOM_CORE_TURBO_RATIOS: {msr: 0x66c, needs: atom-pc6}
    MSR_LASTBRANCH_16_FROM_IP: {msr: 0x690, unless: limit-reasons}
    MSR_CORE_PERF_LIMIT_REASONS: {msr: 0x690, needs: limit-reasons, shared_by: package}
    MSR_GFX_PERF_LIMIT_REASONS: {msr: 0x6b0, needs: limit-reasons, shared_by: package}
    MSR_RING_PERF_LIMIT_REASONS: {msr: 0x6b1, needs: limit-reasons, shared_by: package}

- needs: energy-bias
  registers:
    # On some models the whole package shares it.
    IA32_ENERGY_PERF_BIAS: {msr: 0x1b0, shared_by: package, fields: {BIAS: 0-3}}

- needs: hwp
  registers:
    IA32_PM_ENABLE: {msr: 0x770, shared_by: package}
    IA32_HWP_CAPABILITIES: {msr: 0x771, fields: {HIGHEST: 0-7, LOWEST: 24-31}}
    IA32_HWP_INTERRUPT: 0x773
    IA32_HWP_REQUEST:
      {msr: 0x774, fields: {MIN: 0-7, MAX: 8-15, DESIRED: 16-23, PREFERENCE: 24-31, WINDOW: 32-41}}
    IA32_HWP_REQUEST_PKG: {msr: 0x772, shared_by: package, fields: IA32_HWP_REQUEST}
    IA32_HWP_STATUS: 0x777

# AMD
- needs: amd
  registers:
    AMD_PERF_CTL#:
      msr: 0xc0010200
      each: general
      count: 6
      step: 2
      role: select
      fields:
        EVENT: {bits: [0-7, 32-35]}
        UMASK: 8-15
        USR: 16
        OS: {bits: 17, effect: would count in ring 0}
        EDGE: 18
        INT: {bits: 20, danger: would raise interrupts}
        EN: 22
        INV: 23
        CMASK: 24-31
        GUEST_ONLY: 40
        HOST_ONLY: 41
    AMD_PERF_CTR#:
      {msr: 0xc0010201, each: general, count: 6, step: 2, role: count, fields: IA32_PMC#}
    AMD_LEGACY_PERF_CTL#:
      {msr: 0xc0010000, each: general, count: 4, role: select, fields: AMD_PERF_CTL#}
    AMD_LEGACY_PERF_CTR#: {msr: 0xc0010004, each: general, count: 4, role: count, fields: IA32_PMC#}
    AMD_PERF_GLOBAL_STATUS: {msr: 0xc0000300, needs: amd-perfmon-2, about_counters: true}
    AMD_PERF_GLOBAL_CTL:
      {msr: 0xc0000301, needs: amd-perfmon-2, role: global,
       fields: {PMC#: {bits: 0, each: general}}}
    AMD_PERF_GLOBAL_STATUS_CLR:
      {msr: 0xc0000302, needs: amd-perfmon-2, role: overflow, fields: AMD_PERF_GLOBAL_CTL}
    AMD_PERF_GLOBAL_STATUS_SET: {msr: 0xc0000303, needs: amd-perfmon-2, about_counters: true}
    AMD_MPERF_READ_ONLY: {msr: 0xc00000e7, needs: amd-frequency-copies}
    AMD_APERF_READ_ONLY: {msr: 0xc00000e8, needs: amd-frequency-copies}
    AMD_IRPERF: {msr: 0xc00000e9, needs: amd-irperf, about_counters: true}
    AMD_HWCR: {msr: 0xc0010015, fields: {SMM_LOCK: 0, BOOST_OFF: 25, IRPERF_ENABLE: 30}}
    AMD_RAPL_POWER_UNIT: {msr: 0xc0010299, needs: amd-rapl, shared_by: package}
    AMD_CORE_ENERGY_STATUS: {msr: 0xc001029a, needs: amd-rapl, shared_by: core}
    AMD_PKG_ENERGY_STATUS: {msr: 0xc001029b, needs: amd-rapl, shared_by: package}
    AMD_PSTATE_LIMIT: {msr: 0xc0010061, needs: amd-pstates, fields: {FASTEST: 0-2, SLOWEST: 4-6}}
    AMD_PSTATE_CONTROL: {msr: 0xc0010062, needs: amd-pstates, fields: {PSTATE: 0-2}}
    AMD_PSTATE_STATUS: {msr: 0xc0010063, needs: amd-pstates}
    AMD_PSTATE_DEF#: {msr: 0xc0010064, needs: amd-pstates, count: 8}
    AMD_CPPC_CAP1: {msr: 0xc00102b0, needs: amd-cppc, fields: {LOWEST: 0-7, HIGHEST: 24-31}}
    AMD_CPPC_ENABLE: {msr: 0xc00102b1, needs: amd-cppc, shared_by: package}
    AMD_CPPC_REQ:
      {msr: 0xc00102b3, needs: amd-cppc,
       fields: {MAX: 0-7, MIN: 8-15, DESIRED: 16-23, PREFERENCE: 24-31}}
    AMD_PREFETCH_CONTROL:
      {msr: 0xc0000108, needs: amd-prefetch-control, shared_by: core,
       fields: {L1_STREAM_OFF: 0, L1_STRIDE_OFF: 1, L1_REGION_OFF: 2, L2_STREAM_OFF: 3,
                UP_DOWN_OFF: 5}}
    AMD_SYSCFG: 0xc0010010
    AMD_PATCH_LOADER: 0xc0010020
    AMD_VM_HSAVE_PA: 0xc0010117
    AMD_PPIN_CTL: 0xc00102f0
    AMD_PPIN: 0xc00102f1

# These are listed only so that the linter's messages and refusals can give their names.
- registers:
    IA32_APIC_BASE: 0x1b
    IA32_TSC_ADJUST: 0x3b
    IA32_PRED_CMD: 0x49
    MSR_PPIN_CTL: 0x4e
    MSR_PPIN: 0x4f
    IA32_BIOS_UPDT_TRIG: 0x79
    IA32_SYSENTER_CS: 0x174
    IA32_SYSENTER_ESP: 0x175
    IA32_SYSENTER_EIP: 0x176
    IA32_CLOCK_MODULATION: 0x19a
    IA32_DEBUGCTL: 0x1d9
    IA32_PAT: 0x277
    IA32_MTRR_DEF_TYPE: 0x2ff
    IA32_DS_AREA: 0x600
    IA32_TSC_DEADLINE: 0x6e0
    IA32_PKRS: 0x6e1
    IA32_PQR_ASSOC: 0xc8f
    IA32_EFER: 0xc0000080
    IA32_STAR: 0xc0000081
    IA32_LSTAR: 0xc0000082
    IA32_CSTAR: 0xc0000083
    IA32_FMASK: 0xc0000084
    IA32_FS_BASE: 0xc0000100
    IA32_GS_BASE: 0xc0000101
    IA32_KERNEL_GS_BASE: 0xc0000102
    IA32_TSC_AUX: 0xc0000103
