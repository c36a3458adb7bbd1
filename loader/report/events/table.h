/* Copies of the gate's hash maps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    void *keys;
    void *values;
    size_t count;
};

/* `flags` is BPF_F_LOCK for values with a spin lock, else 0. Reports a failure. */
int table_read(int map, uint64_t flags, struct table *table);
void table_free(struct table *table);
