/* Lockouts and counter ownership, changed under the locks that the hooks take. */
#include "gate/internal.h"

#include "util/cleanup.h"
#include "util/report.h"

#include <bpf/bpf.h>

static int administer(const struct admin_request *request)
{
    /* The request is passed to the BPF program as a network packet, and the kernel requires a
     * packet to be long enough for any header. */
    const union {
        char bytes[128];
        struct admin_request request;
    } packet = {.request = *request};
    struct bpf_test_run_opts run = {
        .sz = sizeof(run), .data_in = &packet, .data_size_in = sizeof(packet)};
    AUTO_CLOSE int program = bpf_obj_get(PINS_IN_FORCE "/" ADMIN_PIN);

    if (program < 0 || bpf_prog_test_run_opts(program, &run) || (errno = (int)run.retval))
        return system_failure("cannot change the gate's records");
    return 0;
}

int gate_unlock_user(const struct gate *gate, uint32_t uid)
{
    (void)gate; /* the parameter only shows that the caller holds the lock */
    return administer(&(struct admin_request){.verb = ADMIN_UNLOCK, .uid = uid});
}

static bool is_taken(const struct gate *gate, enum table_name name, uint32_t slot)
{
    const struct table_extent table = gate->state->tables[name];

    return slot < TABLE_SIZE(table) &&
           __atomic_load_n(&gate->state->slots[table.first + slot].key, __ATOMIC_SEQ_CST);
}

_Static_assert(TASKS_PER_CPU >= IOCTLS_PER_CPU, "one loop goes over both tables");

int gate_forget_processes(const struct gate *gate)
{
    int error = 0;

    for (uint32_t slot = 0; slot < TABLE_SIZE(gate->state->tables[TASKS]) && !error; slot++) {
        if (is_taken(gate, TASKS, slot) || is_taken(gate, IOCTLS, slot))
            error = administer(
                &(struct admin_request){.verb = ADMIN_FORGET_PROCESSES, .slot = slot + 1});
    }
    return error;
}

int gate_release(const struct gate *gate, unsigned cpu, uint64_t counters, uint32_t owner)
{
    (void)gate;
    return administer(
        &(struct admin_request){.verb = ADMIN_RELEASE,
                                .uid = owner,
                                .cpu = cpu,
                                .general = (uint32_t)counters,
                                .fixed = (uint32_t)(counters >> FIRST_FIXED_COUNTER)});
}

int gate_read_claims(const struct gate *gate, unsigned cpu, struct claims *claims)
{
    struct cpu_record record;

    if (bpf_map_lookup_elem_flags(gate->maps[MAP_CPUS], &cpu, &record, BPF_F_LOCK))
        return system_failure("cannot read the owners of CPU %u's counters", cpu);
    *claims = record.claims;
    return 0;
}
