/* The running gate, as root's commands reach it through its pinned maps. */
#pragma once

#include "bpf/state.h"
#include "compile/image.h"
#include "gate/plan_file.h"

#include <stdbool.h>

enum gate_map {
    MAP_STATE,
    MAP_POLICY,
    MAP_MONITORS,
    MAP_USERS,
    MAP_CPUS,
    MAP_LOG,
    MAP_DOORBELL,
    MAP_COUNT,
};

struct gate {
    bool has_descriptors; /* since gate_lock; from then on, -1 stands for none */
    int lock;
    int pins_lock;
    int maps[MAP_COUNT];
    struct gate_state *state; /* mapped from the kernel, so always current */
    size_t state_size;
    unsigned cpu_count; /* possible CPUs */
    uint32_t generation;
    struct plan plan; /* in force when the gate was opened, or as last published */
};

/* The directory that pins the maps, and the programs in force. It always holds a complete set. */
#define IN_FORCE "/current"
#define PINS_IN_FORCE PIN_ROOT IN_FORCE

/* Takes the lock that orders all changes, and holds it until gate_close or gate_unlock.
 * -ENOENT if no gate is loaded, and -EXDEV if one is that this mount namespace does not show. Every
 * failure is reported. Use: AUTO(gate_close) struct gate gate = {0}. */
int gate_open(struct gate *gate);
/* gate_open in two steps. The second returns -ENOENT, and prints nothing, if no gate is loaded. */
int gate_lock(struct gate *gate);
int gate_attach_pinned(struct gate *gate);
/* Releases the lock early, for commands that go on to wait. They must not publish afterwards.
 * Like gate_close, it first lets a gate that grants nothing go idle. */
void gate_unlock(struct gate *gate);
void gate_close(struct gate *gate);
/* Whether the hooks on common paths are detached, since nothing is granted. */
bool gate_is_idle(const struct gate *gate);
/* Needs no privilege. */
bool gate_is_loaded(void);

/* Each image has the next generation. Fails, and says so, unless so many are left. */
int gate_check_generations(const struct gate *gate, uint32_t needed);
/* Puts a finished plan and its image in force, whole or not at all. Once they are in force, the
 * plan has moved to gate->plan, even if a later step fails, and no hook uses the old policy any
 * more. Commands change the plan through tools/change, which calls this. */
int gate_publish(struct gate *gate, struct plan *plan, const struct image *image);
/* Fails, and says so, if the plan adds users or groups for which a node's ACL has no room. */
int gate_check_nodes(const struct gate *gate, const struct plan *next);
/* Sets the device nodes' ACLs to admit the users and groups of gate->plan, or nobody if the gate is
 * closed. */
int gate_match_nodes(const struct gate *gate);
/* The CPUs whose nodes that would change, on a gate that is open. */
int gate_wrong_nodes(const struct gate *gate, struct cpuset *wrong);

/* The number of records in a table. For FILES, it is the number of confined descriptors that are
 * open now. */
size_t gate_count_records(const struct gate *gate, enum table_name table);
uint64_t gate_count_allowed(const struct gate *gate, enum operation operation);

int gate_unlock_user(const struct gate *gate, uint32_t uid);
/* Frees counters (numbered as in enum role) that a uid, a JOB_OWNER or ANY_USER owns on a CPU. */
int gate_release(const struct gate *gate, unsigned cpu, uint64_t counters, uint32_t owner);
int gate_read_claims(const struct gate *gate, unsigned cpu, struct claims *claims);
