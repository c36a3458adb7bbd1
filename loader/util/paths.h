/* Where the gate keeps its state. */
#pragma once

#define RUN_DIRECTORY "/run/msrgate"
/* A BPF file system of the gate's own. */
#define PIN_ROOT RUN_DIRECTORY "/bpf"
