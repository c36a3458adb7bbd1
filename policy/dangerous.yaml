# What the linter knows about hazardous registers. `read` and `write` say what that access would
# do; the first entry that fits is reported. Dangerous bits of ordinary registers are in
# registers.yaml. `unsafe: true` on a rule accepts both kinds of finding.

# These stop a policy from loading. Add nothing here: a policy that a release accepted must keep
# loading, so a newly known hazard goes under `warnings`.
errors:
- registers: [IA32_LSTAR, IA32_CSTAR, IA32_SYSENTER_CS, IA32_SYSENTER_ESP, IA32_SYSENTER_EIP,
              0x1cc-0x1d4]
  read: would reveal kernel addresses
  write: would redirect entry into the kernel
- registers: [IA32_EFER, IA32_STAR, IA32_FMASK]
  write: would change the mode in which the kernel runs
- registers: [IA32_FS_BASE, IA32_GS_BASE, IA32_KERNEL_GS_BASE]
  read: would reveal addresses of the kernel and of other processes
  write: would redirect the kernel's per-CPU data or a thread's storage
- registers: [0x6a0, 0x6a2, 0x6a4-0x6a8]
  read: would reveal the addresses of shadow stacks
  write: would defeat control-flow protection
- registers: [0x1c4, 0x1c5, IA32_PKRS]
  write: would corrupt task state or memory protection that the kernel manages
- registers: [0xd90, 0xd93, 0xda0]
  unless: uncore-from-0xc00
  write: would corrupt task state or memory protection that the kernel manages
- registers: [IA32_APIC_BASE, IA32_TSC_DEADLINE, 0x800-0x8ff]
  write: would send, move or suppress interrupts
- registers: [IA32_TIME_STAMP_COUNTER, IA32_TSC_ADJUST, IA32_TSC_AUX, 0xc0000104]
  write: would corrupt timekeeping
- registers: [IA32_DS_AREA, 0x3f4, 0x3f5]
  read: would reveal the address of a kernel buffer
  write: would point the CPU's PEBS records at any memory
- registers: IA32_PEBS_ENABLE
  write: would make the CPU write PEBS records to memory
  except: {keep: false}
- registers: [0x3f2, IA32_DEBUGCTL]
  write: would change the tracing and sampling that write to memory
- registers: [0x1902-0x197e, 0x1903-0x197f, 0x1982-0x19fe, 0x1983-0x19ff]
  step: 4
  write: would turn on PEBS or the reloading of counters
- registers: AMD_PERF_GLOBAL_STATUS_SET
  write: would forge counter overflows
- registers: IA32_PERF_GLOBAL_STATUS_SET
  unless: uncore-at-0x391
  write: would forge counter overflows
- registers: MSR_LASTBRANCH_16_FROM_IP
  unless: limit-reasons
  read: would reveal branch addresses of the kernel and of other processes
  write: would corrupt branch records
- registers: 0xdc0-0xddf
  unless: uncore-from-0xc00
  read: would reveal branch addresses of the kernel and of other processes
  write: would start or corrupt branch records
- registers: [0x40-0x47, 0x60-0x67, 0x1c8, 0x1c9, 0x1db-0x1de, 0x680-0x68f, 0x691-0x69f,
              0x6c0-0x6df, 0x14ce, 0x14cf, 0x1200-0x121f, 0x1500-0x151f, 0x1600-0x161f,
              0xc000010e, 0xc000010f, 0xc0010300-0xc001031f]
  read: would reveal branch addresses of the kernel and of other processes
  write: would start or corrupt branch records
- registers: [0x560, 0x561, 0x570-0x572, 0x580-0x587]
  read: would reveal the addresses of traced code and trace buffers
  write: would point Processor Trace at any memory
- registers: [0x17d0, 0x17d1]
  read: would reveal the address of a kernel table
  write: would point the hardware feedback table at any memory
- registers: [IA32_BIOS_UPDT_TRIG, AMD_PATCH_LOADER]
  write: would load microcode
- registers: [0x200-0x26f, IA32_PAT, IA32_MTRR_DEF_TYPE]
  write: would change how memory is cached
- registers: [IA32_SPEC_CTRL, IA32_PRED_CMD, 0xbc, 0x10b, MSR_TSX_FORCE_ABORT, 0x122, 0x123]
  write: would change the defences against side channels
- registers: [0x33, IA32_FEATURE_CONTROL, 0x8c-0x8f, MSR_PKG_CST_CONFIG_CONTROL, 0x140,
              IA32_MISC_ENABLE]
  write: would switch or lock CPU features that the kernel relies on
- registers: [IA32_PM_ENABLE, AMD_CPPC_ENABLE]
  write: would hand frequency control to the CPU until reset
- registers: [0x9b, 0x9e, 0x1f2, 0x1f3]
  read: would reveal where system management code lies
  write: would weaken system management mode
- registers: 0x402-0x47e
  step: 4
  read: would reveal the addresses of machine checks
- registers: [0xc0002002-0xc0002ff2, 0xc0002009-0xc0002ff9]
  step: 16
  read: would reveal the addresses of machine checks
- registers: [0x17a, 0x17b, 0x280-0x29f, 0x400-0x47f, 0x4d0, 0xc0002000-0xc0002fff]
  write: would hide or forge machine checks
- registers: [0x150, 0xb0, 0xb1]
  write: would command the firmware or change voltages, which can corrupt computation
- registers: [IA32_CLOCK_MODULATION, IA32_THERM_INTERRUPT, MSR_TEMPERATURE_TARGET,
              IA32_PACKAGE_THERM_INTERRUPT, IA32_HWP_INTERRUPT]
  write: would change thermal protection or raise its interrupts
- registers: 0xc8d
  unless: uncore-from-0xc00
  write: would show how much cache and bandwidth other groups of processes use
  except: {bits: 0-1, keep: false}
- registers: [0xc81, 0xc82, 0xc8e-0xd8f]
  unless: uncore-from-0xc00
  write: would take cache and memory bandwidth from other processes
- registers: [MSR_PPIN_CTL, MSR_PPIN, AMD_PPIN_CTL, AMD_PPIN]
  read: would reveal the processor's serial number or its lock
  write: would unlock or lock the processor's serial number
- registers: [0x11, 0x12, 0x4b564d00-0x4b564dff, 0x40000000-0x40001fff]
  read: would reveal addresses shared with the hypervisor
  write: would point the hypervisor at any memory
- registers: AMD_HWCR
  write: would change the CPU's configuration, including its SMM lock
  except: {bits: 30, keep: true}
- registers: [AMD_SYSCFG, 0xc001001a, 0xc001001d, 0xc0010058]
  write: would change the map of physical memory
- registers: 0xc0010050-0xc0010056
  write: would raise system management interrupts
- registers: 0xc0010064-0xc001006b
  write: would change voltages and frequencies, which can corrupt computation
- registers: [0xc0010111-0xc0010133, 0xc001f000]
  read: would reveal addresses of system management mode, the hypervisor or memory encryption
  write: would take over system management mode, the hypervisor or memory encryption
- registers: 0xc0011030-0xc001103d
  read: would reveal sampled code and data addresses of other processes
  write: would start instruction sampling and its interrupts
- registers: 0xc0011000-0xc00110ff
  write: would change the CPU's configuration, its errata fixes or CPUID

# These are reported, and the rule applies. A write that has no entry here is reported too, in
# general words, unless a profile makes the same write on that CPU.
warnings:
- registers: [MSR_PKG_ENERGY_STATUS, 0x612, MSR_PP0_ENERGY_STATUS, MSR_PP1_ENERGY_STATUS,
              MSR_DRAM_ENERGY_STATUS, MSR_PLATFORM_ENERGY_STATUS,
              AMD_CORE_ENERGY_STATUS, AMD_PKG_ENERGY_STATUS, 0xc001007a]
  read: would reveal energy use, which leaks secrets of other processes (CVE-2020-8694)
- registers: [IA32_MPERF, IA32_APERF]
  write: would mislead the kernel's scheduler and frequency control
- registers: 0x985-0x98a
  read: would reveal addresses of other processes' user-interrupt handlers and tables
  write: would redirect user interrupts, or point their tables at any memory
- registers: 0x982-0x984
  write: would change or lock memory encryption
- registers: 0x2c2-0x2c7
  needs: intel
  write: would start an in-field scan, which takes the core away, or load its images from any memory
- registers: 0x7a5
  needs: intel
  read: would reveal the address of the mailbox for microcode
- registers: [0x1309-0x130f, 0x14c1-0x14c8]
  write: would change the values with which PEBS reloads perf's counters
- registers: [MSR_TURBO_RATIO_LIMIT, MSR_TURBO_RATIO_LIMIT1, MSR_TURBO_RATIO_LIMIT2,
              MSR_SECONDARY_TURBO_RATIO_LIMIT, 0x194, 0x66c, 0x66d]
  needs: intel
  write: would overclock or slow down every core, which can corrupt computation
- registers: [MSR_POWER_CTL, MSR_MISC_PWR_MGMT, 0x19d]
  write: would change the package's thermal protection or power management
- registers: MSR_VR_CURRENT_CONFIG
  write: would change the limit on current that protects the voltage regulator
- registers: [IA32_THERM_STATUS, IA32_PACKAGE_THERM_STATUS]
  write: would hide thermal events from the kernel
- registers: 0x17f
  write: would change how memory errors are logged
- registers: MSR_UNC_PERF_GLOBAL_CTRL
  needs: uncore-at-0x391
  write: would control the uncore counters, which can raise interrupts
- registers: 0xc00-0xfff
  needs: uncore-from-0xc00
  write: would control the uncore counters, which can raise interrupts
- registers: [0xc0000200-0xc00002ff, 0xc00003fd, 0xc00003ff, 0xc0000400-0xc0000401]
  write: would take memory bandwidth from other processes, or change how it is measured
- registers: 0xc0010016-0xc0010019
  write: would turn ranges of memory into I/O
- registers: [0xc0000410, 0xc0010044-0xc001004a, 0xc0010400-0xc001043f]
  write: would hide machine checks or redirect their interrupts
- registers: [0xc001001f, 0xc0010140, 0xc0010141]
  write: would change the CPU's configuration, or which errata the kernel works around
- registers: [0xc0010136, 0xc0010138]
  read: would reveal addresses that protect confidential guests
  write: would weaken the protection of confidential guests
