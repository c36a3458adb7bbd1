# Registers that a site's rule may list only with `unsafe: true`. `read` and `write` say what that
# access would do; the first entry that fits is reported. Dangerous bits of ordinary registers are
# in registers.yaml. The list cannot be complete: what protects the rest is that it is not granted.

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
- registers: [0x1c4, 0x1c5, 0xd90, 0xd93, 0xda0, IA32_PKRS]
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
- registers: [IA32_PERF_GLOBAL_STATUS_SET, AMD_PERF_GLOBAL_STATUS_SET]
  write: would forge counter overflows
- registers: MSR_LASTBRANCH_16_FROM_IP
  unless: limit-reasons
  read: would reveal branch addresses of the kernel and of other processes
  write: would corrupt branch records
- registers: [0x40-0x47, 0x60-0x67, 0x1c8, 0x1c9, 0x1db-0x1de, 0x680-0x68f, 0x691-0x69f,
              0x6c0-0x6df, 0xdc0-0xddf, 0x14ce, 0x14cf, 0x1200-0x121f, 0x1500-0x151f, 0x1600-0x161f,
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
- registers: [0xc81, 0xc82, 0xc8d-0xd8f]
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
