/* Intel's discovery tables. From Sapphire Rapids on, each package has one behind a PCI device, and
 * only that tells where some of the uncore's boxes are. */
#pragma once

#include "cpu/catalog/schema.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

/* A box that MSRs reach. These are the firmware's words, and have not been checked. */
struct table_entry {
    uint32_t type; /* Intel's number for the kind of box, or TABLE_GLOBAL */
    uint32_t control;
    uint8_t counters, select_offset, count_offset;
};

/* Appends the entries of every table under `devices`. Needs root, and prints nothing. */
void discovery_read(const char *devices, struct table_entry **entries, size_t *count);
