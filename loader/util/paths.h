/* Where the gate keeps its state. */
#pragma once

#define RUN_DIRECTORY "/run/msrgate"
/* What containers get in its place: links to the files that users may read. Root in a container
 * must not reach the rest, where it could change the maps. */
#define PUBLIC_DIRECTORY RUN_DIRECTORY "/public"
/* A BPF file system of the gate's own. */
#define PIN_ROOT RUN_DIRECTORY "/bpf"
/* A second mount of it. systemd unmounts what lies in /run before it has killed the last processes,
 * both at shutdown and in a soft reboot, but it leaves /dev alone. */
#define PIN_ANCHOR "/dev/msrgate"
