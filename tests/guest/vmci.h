/* VMware's VMCI, a stock driver that treats memory as KNEM does. It keeps a page without pinning it
 * and without an MMU notifier, and later writes a flag there for whoever holds the descriptor. */
#pragma once

#include <stdbool.h>

/* Returns the descriptor. */
int vmci_lend_flag(volatile char *flag);
/* Makes the driver write 1 or 0. The calls must alternate, and start with 1. */
void vmci_set_flag(int fd, bool value);
