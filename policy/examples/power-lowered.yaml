# Tells the administrator when the package power limit is lowered below 128 W:
#   msrgate monitor wait power-lowered -- sh -c 'echo "$MSRGATE_MESSAGE" | wall'
# Monitors compare raw bits, so this file counts power as the register does. It
# assumes the usual eighths of a watt: `rdmsr -f 3:0 0x606` must print 3.
version: 1

grants:
  - group: power
    registers:
      - {msr: MSR_RAPL_POWER_UNIT}
      - msr: MSR_PKG_POWER_LIMIT
        write: 0xffffff         # the long-term limit, its switches and its window
        others: keep            # the short-term limit and the lock stay as they are
        bounds:
          - {bits: 0-14, min: 400, max: 2000}     # 50 W to 250 W

monitors:
  # The limit is below 1,024 eighths exactly when bits 10-14 are clear.
  - name: power-lowered
    match:
      op: write
      verdict: allowed
      msr: MSR_PKG_POWER_LIMIT
      value: {value: 0, mask: 0x7c00}
