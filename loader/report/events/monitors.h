/* The monitors in force, and what they have counted. */
#pragma once

#include "gate/users.h"

struct monitor_counts {
    struct monitor_bank bank; /* unit i is plan.monitors[i], with its present `disabled` */
    struct known_user *users; /* by rising uid */
    size_t user_count;
    struct known_user forgotten; /* the sums of users whose records were reclaimed */
};

/* NULL if the policy in force has no such monitor. */
const struct plan_monitor *monitor_with_id(const struct plan *plan, uint32_t id);
/* Reports an unknown name, with the nearest one, and returns NULL. */
const struct plan_monitor *monitor_named(const struct plan *plan, const char *name);

/* Needs the gate's lock. */
int monitor_counts_read(const struct gate *gate, struct monitor_counts *counts);
void monitor_counts_free(struct monitor_counts *counts);
/* NULL if the unit never matched an access of this user. */
const struct tally *tally_of(const struct known_user *user, const struct monitor_unit *unit);
/* The sum over all users, the forgotten ones too. */
struct tally total_of(const struct monitor_counts *counts, const struct monitor_unit *unit);

void monitor_counts_print(const struct plan *plan, const struct monitor_counts *counts);
void monitor_counts_print_json(const struct plan *plan, const struct monitor_counts *counts);
