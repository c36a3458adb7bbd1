/* A gate that runs, but whose pins this mount namespace does not show. */
#pragma once

/* Call it when PIN_ROOT holds no programs in force. Returns 0 if the kernel has none either,
 * -EXDEV if it has, and another negative errno if it will not say. It prints nothing. */
int find_hidden_gate(void);

#define GATE_IS_HIDDEN "a gate is running, but this mount namespace does not show its pins"
#define GATE_IS_HIDDEN_ADVICE \
    "run msrgate on the host, outside any container or sandbox, as with `nsenter -t 1 -m`"
