# Locks out a user who probes the registers that hold kernel addresses.
# The policy refuses those accesses anyway. After the third in one group within
# a minute the user gets nothing at all, until `msrgate unlock USER`.
version: 1

grants:
  - group: perf
    profiles: [monitor]

monitors:
  - name: probing-syscall       # EFER, STAR, LSTAR, CSTAR, SFMASK
    match: {verdict: refused, msr: {value: 0xc0000080, mask: 0xfffffff8}}
    threshold: 3
    within: 1min
    action: lockout

  - name: probing-segments      # FS_BASE, GS_BASE, KERNEL_GS_BASE
    match: {verdict: refused, msr: {value: 0xc0000100, mask: 0xfffffffc}}
    threshold: 3
    within: 1min
    action: lockout

  - name: probing-sysenter      # SYSENTER_CS, SYSENTER_ESP, SYSENTER_EIP
    match: {verdict: refused, msr: {value: 0x174, mask: 0xfffffffc}}
    threshold: 3
    within: 1min
    action: lockout
