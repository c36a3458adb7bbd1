# Notices a counter that is started and then reprogrammed: a user enables
# Intel's general counter 0 on CPU 0, and later writes its event select again
# with the enable bit set. On AMD the register is 0xc0010200.
version: 1

grants:
  - group: perf
    profiles: [monitor]

monitors:
  - name: counter-started
    match:
      op: write
      verdict: allowed
      msr: 0x186
      cpu: 0                    # tools start the same counter on each CPU in turn
      value: {value: 0x400000, mask: 0x400000}

  # `after` counts only later accesses, so the start itself does not fire this.
  # It stays armed for that user, so it also reports their next start.
  - name: counter-reprogrammed
    after: counter-started
    match:
      op: write
      verdict: allowed
      msr: 0x186
      cpu: 0
      value: {value: 0x400000, mask: 0x400000}
