version: 1
watchdog: pause
profiles:
  capped:
    profiles: [energy]
    registers:
      - msr: MSR_PKG_POWER_LIMIT
        write: 0x7fff
        others: keep
        bounds: [{bits: 0-14, min: 80W, max: 150W}]
grants:
  - group: perf
    profiles: [monitor]
