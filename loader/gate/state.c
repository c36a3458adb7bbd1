/* The map that holds the gate's state and its tables. */
#include "gate/internal.h"

#include "bpf/ask.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int map_bytes(struct gate *gate, size_t size)
{
    void *state = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, gate->maps[MAP_STATE], 0);

    if (state == MAP_FAILED)
        return system_failure("cannot map the gate's state");
    gate->state = state;
    gate->state_size = size;
    return 0;
}

int state_create(struct gate *gate)
{
    static const uint32_t per_cpu[TABLE_COUNT] = {
        [FILES] = FILES_PER_CPU, [TASKS] = TASKS_PER_CPU, [IOCTLS] = IOCTLS_PER_CPU};
    const struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = BPF_F_MMAPABLE};
    struct table_extent tables[TABLE_COUNT];
    uint32_t cpus = MIN_TABLE_CPUS, slots = 0;

    while (cpus < gate->cpu_count)
        cpus *= 2;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        tables[i] = (struct table_extent){slots, 64 - (uint32_t)__builtin_ctz(cpus * per_cpu[i])};
        slots += cpus * per_cpu[i];
    }
    size_t size = offsetof(struct gate_state, slots) + slots * sizeof(struct slot);

    gate->maps[MAP_STATE] = bpf_map_create(BPF_MAP_TYPE_ARRAY, "msrgate_state", sizeof(uint32_t),
                                           (uint32_t)size, 1, &options);
    if (gate->maps[MAP_STATE] < 0)
        return system_failure("cannot make the gate's state");
    int error = map_bytes(gate, size);
    if (error)
        return error;
    gate->state->layout = MSRGATE_LAYOUT;
    memcpy(gate->state->tables, tables, sizeof(tables));
    return 0;
}

int state_map(struct gate *gate)
{
    struct bpf_map_info info = {0};
    uint32_t info_size = sizeof(info);

    if (bpf_obj_get_info_by_fd(gate->maps[MAP_STATE], &info, &info_size))
        return system_failure("cannot find the size of the gate's state");
    int error = map_bytes(gate, info.value_size);
    if (error || (gate->state->layout >= OLDEST_LAYOUT && gate->state->layout <= MSRGATE_LAYOUT))
        return error;
    return failure(-EPROTO,
                   "the running gate has layout %u, and this msrgate knows only layouts %d to %d; "
                   "use the msrgate that loaded it",
                   gate->state->layout, OLDEST_LAYOUT, MSRGATE_LAYOUT);
}

void state_copy_header(struct gate_state *state, const struct policy_header *header)
{
    state->header = *header;
    __atomic_store_n(&state->header_generation, header->generation, __ATOMIC_SEQ_CST);
}

static uint32_t layout_of_pins(void)
{
    if (access(PINS_IN_FORCE "/" JOBS_SLOT_PIN, F_OK) == 0)
        return MSRGATE_LAYOUT;
    return access(PINS_IN_FORCE "/" DOMAINS_PIN, F_OK) == 0 ? FIRST_UNCORE_LAYOUT : 3;
}

/* The programs can use every earlier layout's maps as they are, so there is nothing to convert. */
int state_adopt_layout(const struct gate *gate)
{
    if (access(PINS_IN_FORCE "/" TAKEOVERS_PIN, F_OK))
        return 0;
    gate->state->layout = layout_of_pins();
    if (mknod(ANSWERS_PATH, S_IFREG, 0) && errno != EEXIST)
        report_errno(-errno, "warning: users will not learn when perf takes their counters: "
                             "cannot make " ANSWERS_PATH);
    return 0;
}

size_t gate_count_records(const struct gate *gate, enum table_name table)
{
    const volatile struct slot *slots = &gate->state->slots[gate->state->tables[table].first];
    size_t count = 0;

    for (size_t i = 0; i < TABLE_SIZE(gate->state->tables[table]); i++)
        count += slots[i].key != 0;
    return count;
}

uint64_t gate_count_allowed(const struct gate *gate, enum operation operation)
{
    uint64_t count = 0;

    for (size_t i = 0; i < ALLOWED_SHARDS; i++)
        count += gate->state->allowed[i].count[operation];
    return count;
}
