# Profiles. Each gets those of its registers and fields that the CPU has. A register under `write`
# is readable too, and an empty list of fields allows zero alone. README.md has the format.

# Counters that are always counting, and need no programming.
activity:
  internal: true
  read: [IA32_MPERF, IA32_APERF, MSR_PPERF, MSR_SMI_COUNT, MSR_RAPL_POWER_UNIT,
         MSR_CORE_C1_RESIDENCY, MSR_CORE_C3_RESIDENCY, MSR_CORE_C6_RESIDENCY, MSR_CORE_C7_RESIDENCY,
         MSR_KNL_CORE_C6_RESIDENCY, MSR_MODULE_C6_RESIDENCY,
         MSR_PKG_C2_RESIDENCY, MSR_PKG_C3_RESIDENCY, MSR_PKG_C6_RESIDENCY, MSR_PKG_C7_RESIDENCY,
         MSR_PKG_C8_RESIDENCY, MSR_PKG_C9_RESIDENCY, MSR_PKG_C10_RESIDENCY,
         MSR_ATOM_PKG_C2_RESIDENCY, MSR_ATOM_PKG_C4_RESIDENCY, MSR_ATOM_PKG_C6_RESIDENCY,
         AMD_MPERF_READ_ONLY, AMD_APERF_READ_ONLY, AMD_IRPERF, AMD_RAPL_POWER_UNIT]

# Intel's white paper 334467-001 without energy, counting in user mode only.
monitor:
  reserved: true
  include: activity
  read: [IA32_PERF_CAPABILITIES, AMD_PERF_GLOBAL_STATUS]
  write:
    IA32_PERFEVTSEL#: [EVENT, UMASK, USR, EDGE, EN, INV, CMASK, IN_TX, IN_TXCP, EQ, UMASK2]
    IA32_PMC_GP#_CFG_A: [EVENT, UMASK, USR, EDGE, EN, INV, CMASK, IN_TX, IN_TXCP, EQ, UMASK2]
    IA32_FIXED_CTR_CTRL: USR#
    IA32_PERF_GLOBAL_CTRL: [PMC#, FIXED#, METRICS]
    IA32_PERFCTR#: COUNT
    IA32_PMC#: COUNT
    IA32_PMC_GP#_CTR: COUNT
    IA32_FIXED_CTR#: COUNT
    IA32_PMC_FX#_CTR: COUNT
    MSR_OFFCORE_RSP_0: [MATCH_*, FIRST_*]
    MSR_OFFCORE_RSP_1: [MATCH_*, SECOND_*]
    MSR_OMR_#: [MATCH, WIDE_MATCH]
    AMD_PERF_CTL#: [EVENT, UMASK, USR, EDGE, EN, INV, CMASK, GUEST_ONLY, HOST_ONLY]
    AMD_PERF_CTR#: COUNT
    AMD_PERF_GLOBAL_CTL: PMC#
    AMD_PERF_GLOBAL_STATUS_CLR: PMC#

# Granted by no profile. It is here so that the linter knows these aliases to be harmless.
legacy-counters:
  internal: true
  write:
    AMD_LEGACY_PERF_CTL#: [EVENT, UMASK, USR, OS, EDGE, EN, INV, CMASK, GUEST_ONLY, HOST_ONLY]
    AMD_LEGACY_PERF_CTR#: COUNT

monitor-kernel:
  reserved: true
  include: monitor
  write: {IA32_PERFEVTSEL#: OS, IA32_PMC_GP#_CFG_A: OS, IA32_FIXED_CTR_CTRL: OS#, AMD_PERF_CTL#: OS}

# These count the SMT sibling too, which may lie outside the grant's CPUs.
monitor-anythread:
  reserved: true
  include: monitor
  write: {IA32_PERFEVTSEL#: ANY, IA32_PMC_GP#_CFG_A: ANY, IA32_FIXED_CTR_CTRL: ANY#}

monitor-kernel-anythread:
  reserved: true
  include: [monitor-kernel, monitor-anythread]

# Energy readings leak secrets of other processes (CVE-2020-8694), so no other profile has them.
energy:
  reserved: true
  read: [MSR_RAPL_POWER_UNIT, MSR_PKG_ENERGY_STATUS, MSR_PP0_ENERGY_STATUS, MSR_PP1_ENERGY_STATUS,
         MSR_DRAM_ENERGY_STATUS, MSR_PLATFORM_ENERGY_STATUS, MSR_PKG_POWER_INFO,
         AMD_RAPL_POWER_UNIT, AMD_CORE_ENERGY_STATUS, AMD_PKG_ENERGY_STATUS]

# Beyond the paper: these writes change how fast other people's processes run.
power:
  reserved: true
  replaceable: true
  read: [MSR_RAPL_POWER_UNIT, MSR_PKG_POWER_INFO, MSR_DRAM_POWER_INFO, MSR_PLATFORM_INFO,
         MSR_TURBO_RATIO_LIMIT, IA32_PERF_STATUS, IA32_PM_ENABLE, IA32_HWP_CAPABILITIES,
         AMD_PSTATE_LIMIT, AMD_PSTATE_STATUS, AMD_CPPC_CAP1, AMD_CPPC_ENABLE]
  write:
    MSR_PKG_POWER_LIMIT:
      fields: [PL1_*, PL2_*]
      keep: true
      # Many parts report only their thermal specification. Firmware sets the second limit above
      # that, and a tool that lowers the first limit writes the second back as it found it.
      bounds:
        PL1_POWER:
          min: [MSR_PKG_POWER_INFO.MIN, MSR_PKG_POWER_INFO.THERMAL_SPEC/2]
          max: [MSR_PKG_POWER_INFO.MAX, MSR_PKG_POWER_INFO.THERMAL_SPEC]
        PL2_POWER:
          min: [MSR_PKG_POWER_INFO.MIN, MSR_PKG_POWER_INFO.THERMAL_SPEC/2]
          max: [MSR_PKG_POWER_INFO.MAX, MSR_PKG_POWER_INFO.THERMAL_SPEC,
                MSR_PKG_POWER_LIMIT.PL2_POWER]
    MSR_DRAM_POWER_LIMIT:
      fields: [POWER, ENABLE, WINDOW]
      keep: true
      bounds:
        POWER:
          min: [MSR_DRAM_POWER_INFO.MIN, MSR_DRAM_POWER_INFO.THERMAL_SPEC/2]
          max: [MSR_DRAM_POWER_INFO.MAX, MSR_DRAM_POWER_INFO.THERMAL_SPEC]
    IA32_PERF_CTL:
      fields: RATIO
      keep: true
      bounds:
        RATIO: {min: MSR_PLATFORM_INFO.LOWEST_RATIO, max: MSR_TURBO_RATIO_LIMIT.HIGHEST_RATIO}
    IA32_HWP_REQUEST:
      fields: [MIN, MAX, DESIRED, PREFERENCE]
      keep: true
      bounds:
        MIN: {min: IA32_HWP_CAPABILITIES.LOWEST, max: IA32_HWP_CAPABILITIES.HIGHEST}
        MAX: {min: IA32_HWP_CAPABILITIES.LOWEST, max: IA32_HWP_CAPABILITIES.HIGHEST}
        DESIRED: {max: IA32_HWP_CAPABILITIES.HIGHEST} # zero leaves the choice to the CPU
    # The bounds come from this register's own value, because no other register reports its range.
    # So a user can narrow the range, but not widen it.
    MSR_UNCORE_RATIO_LIMIT:
      fields: [MIN_RATIO, MAX_RATIO]
      keep: true
      bounds:
        MAX_RATIO: {min: MSR_UNCORE_RATIO_LIMIT.MIN_RATIO, max: MSR_UNCORE_RATIO_LIMIT.MAX_RATIO}
        MIN_RATIO: {min: MSR_UNCORE_RATIO_LIMIT.MIN_RATIO, max: MSR_UNCORE_RATIO_LIMIT.MAX_RATIO}
    IA32_ENERGY_PERF_BIAS: {fields: BIAS, keep: true}
    MSR_MISC_FEATURE_CONTROL: {fields: "*_PREFETCH_OFF", keep: true}
    AMD_PSTATE_CONTROL:
      fields: PSTATE
      keep: true
      bounds:
        PSTATE: {max: AMD_PSTATE_LIMIT.SLOWEST}
    AMD_CPPC_REQ:
      fields: [MIN, MAX, DESIRED, PREFERENCE]
      keep: true
      bounds:
        MAX: {min: AMD_CPPC_CAP1.LOWEST, max: AMD_CPPC_CAP1.HIGHEST}
        MIN: {min: AMD_CPPC_CAP1.LOWEST, max: AMD_CPPC_CAP1.HIGHEST}
        DESIRED: {max: AMD_CPPC_CAP1.HIGHEST}
    AMD_PREFETCH_CONTROL: {fields: "*_OFF", keep: true}

# What every tool reads at its start: frequencies, temperatures, power settings and throttling.
settings:
  internal: true
  read: [IA32_TIME_STAMP_COUNTER, IA32_BIOS_SIGN_ID, IA32_MISC_ENABLE, MSR_MISC_FEATURE_CONTROL,
         MSR_PLATFORM_INFO, MSR_FSB_FREQ, MSR_TURBO_RATIO_LIMIT, MSR_TURBO_RATIO_LIMIT1,
         MSR_TURBO_RATIO_LIMIT2, MSR_UNCORE_RATIO_LIMIT, MSR_UNCORE_PERF_STATUS,
         IA32_ENERGY_PERF_BIAS, IA32_THERM_STATUS, IA32_PACKAGE_THERM_STATUS,
         MSR_TEMPERATURE_TARGET, MSR_PKG_POWER_LIMIT, MSR_PKG_POWER_INFO, MSR_PKG_PERF_STATUS,
         MSR_DRAM_POWER_LIMIT, MSR_DRAM_POWER_INFO, MSR_DRAM_PERF_STATUS,
         MSR_PP0_POWER_LIMIT, MSR_PP0_POLICY, MSR_PP0_PERF_STATUS, MSR_PP1_POWER_LIMIT,
         MSR_PP1_POLICY, MSR_PLATFORM_POWER_LIMIT, IA32_PERF_STATUS]

# What counting tools need beyond the paper: overflow flags, top-down metrics and two event filters.
counting:
  internal: true
  include: settings
  read: [IA32_PERF_GLOBAL_STATUS, IA32_PERF_GLOBAL_INUSE]
  write:
    IA32_PERF_GLOBAL_OVF_CTRL: [PMC#, FIXED#, METRICS, BUFFER, CONDITION]
    IA32_PERF_METRICS: []
    MSR_PEBS_FRONTEND: [FILTER, WIDE_FILTER]
    MSR_PEBS_LD_LAT: THRESHOLD

# Beyond `counting`: can stop perf's precise sampling, and on AMD can stop IRPERF and zero the
# copies of APERF and MPERF.
likwid:
  reserved: true
  include: [monitor, counting]
  write:
    IA32_PEBS_ENABLE: []
    AMD_HWCR: {fields: IRPERF_ENABLE, keep: true}
    AMD_MPERF_READ_ONLY: []
    AMD_APERF_READ_ONLY: []

# Beyond `counting`: ring 0, which PCM always counts, and the state of the mitigations.
pcm:
  reserved: true
  include: [monitor-kernel, counting]
  read: [IA32_SPEC_CTRL, IA32_ARCH_CAPABILITIES, MSR_TSX_FORCE_ABORT, IA32_PEBS_ENABLE]
  write:
    IA32_BIOS_SIGN_ID: []

# Reads only. Beyond the paper: `settings`, and the configuration that turbostat prints first.
# Also serves `cpupower monitor`.
turbostat:
  reserved: true
  include: [activity, settings]
  read: [IA32_FEATURE_CONTROL, MSR_PKG_CST_CONFIG_CONTROL, MSR_MISC_PWR_MGMT, MSR_POWER_CTL,
         IA32_THERM_INTERRUPT, IA32_PACKAGE_THERM_INTERRUPT, MSR_VR_CURRENT_CONFIG,
         MSR_PKGC3_IRTL, MSR_PKGC6_IRTL, MSR_PKGC7_IRTL, MSR_PKGC8_IRTL, MSR_PKGC9_IRTL,
         MSR_PKGC10_IRTL, MSR_CONFIG_TDP_NOMINAL, MSR_CONFIG_TDP_LEVEL_1, MSR_CONFIG_TDP_LEVEL_2,
         MSR_CONFIG_TDP_CONTROL, MSR_TURBO_ACTIVATION_RATIO, MSR_SECONDARY_TURBO_RATIO_LIMIT,
         MSR_PKG_WEIGHTED_CORE_C0_RES, MSR_PKG_ANY_CORE_C0_RES, MSR_PKG_ANY_GFXE_C0_RES,
         MSR_PKG_BOTH_CORE_GFXE_C0_RES, MSR_CC6_DEMOTION_POLICY_CONFIG,
         MSR_MC6_DEMOTION_POLICY_CONFIG, MSR_ATOM_CORE_RATIOS, MSR_ATOM_CORE_TURBO_RATIOS,
         MSR_CORE_PERF_LIMIT_REASONS, MSR_GFX_PERF_LIMIT_REASONS, MSR_RING_PERF_LIMIT_REASONS,
         IA32_PM_ENABLE, IA32_HWP_CAPABILITIES, IA32_HWP_REQUEST, IA32_HWP_REQUEST_PKG,
         IA32_HWP_INTERRUPT, IA32_HWP_STATUS,
         AMD_HWCR, AMD_PSTATE_STATUS, AMD_PSTATE_DEF#]

# Counters outside the cores. They count every user and ring 0, so no other profile has them.
uncore:
  boxes: UNC_*

# The same, with the filters that narrow a count to one core or thread, which may be another user's.
uncore-threads:
  boxes: UNC_*
  thread_filters: true

# Cache occupancy and memory traffic of each L3 cache. PQR_ASSOC, which picks a class, stays out.
rdt:
  boxes: IA32_QM_*
