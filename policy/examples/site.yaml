# A site policy to start from. Change the groups to yours, and then:
#   msrgate check --policy site.yaml
#   sudo install -D -m 644 site.yaml /etc/msrgate/policy.yaml
#   sudo msrgate load        # or `apply`, if the gate is up
# Nothing is granted unless it is listed here.
version: 1

grants:
  # Count events in user mode, on every CPU. A profile follows the CPU model,
  # so one file serves a mixed cluster.
  - group: perf
    profiles: [monitor]

  # Energy counters can reveal what other processes compute (CVE-2020-8694).
  # Grant them only to people whom you trust with that.
  # - group: perf
  #   profiles: [energy]

  # Single registers, by name or number. One that is listed can be read.
  - group: power
    cpus: 0-1                   # default: all
    registers:
      - {msr: 0x10}             # the time stamp counter
      - msr: 0x1b0              # Intel's energy bias: 0 is fastest, 15 most frugal
        write: 0xf              # these bits may be set; the others must be 0
        bounds:
          - {bits: 0-3, min: 4, max: 8}

monitors:
  # Logs a user whose tool keeps being refused.
  - name: many-refusals
    match: {verdict: refused}
    threshold: 1000
    within: 1min
