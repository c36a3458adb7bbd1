# Tells the administrator when the package power limit is lowered below 128 W:
#   msrgate monitor wait power-lowered -- sh -c 'echo "$MSRGATE_MESSAGE" | wall'
version: 1

grants:
  - group: power
    registers:
      - {msr: MSR_RAPL_POWER_UNIT}
      - msr: MSR_PKG_POWER_LIMIT
        write: 0xffffff         # the long-term limit, its switches and its window
        others: keep            # the short-term limit and the lock stay as they are
        bounds:
          - {bits: 0-14, min: 50W, max: 250W}

monitors:
  # A monitor compares bits, so "below" needs a power of two. Bits 0-14 count
  # eighths of a watt where `rdmsr -f 3:0 0x606` prints 3. The limit is then
  # below 128 W exactly when bits 10-14 are clear.
  - name: power-lowered
    match:
      op: write
      verdict: allowed
      msr: MSR_PKG_POWER_LIMIT
      value: {value: 0, mask: 0x7c00}
