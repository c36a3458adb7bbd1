/* Reading the gate's maps, and switching its monitors. Every failure is reported. */
#pragma once

#include "gate/gate.h"

/* A copy of a hash map. */
struct table {
    void *keys;
    void *values;
    size_t count;
};

/* `map` is MAP_USERS or MAP_LOG. */
int table_read(const struct gate *gate, enum gate_map map, struct table *table);
void table_free(struct table *table);

/* All zero under a gate of layout 2. */
int gate_read_upkeep(const struct gate *gate, struct upkeep *upkeep);

/* A number that stays the same across upgrades, and changes when the gate is loaded anew. */
int gate_log_id(const struct gate *gate, uint32_t *id);
/* Unit i is gate->plan.monitors[i], with its present `disabled`. */
int gate_read_monitors(const struct gate *gate, struct monitor_bank *bank);
/* Needs the gate's lock. The monitor is one of gate->plan's. */
int gate_switch_monitor(const struct gate *gate, const struct plan_monitor *monitor, bool enabled);
