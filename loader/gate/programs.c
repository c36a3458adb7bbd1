/* Getting the gate's programs into the kernel. */
#include "gate/internal.h"

#include "gate/features.h"
#include "gate/lifecycle.h"
#include "gate/on_demand.h"
#include "gate/users.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <gate.skel.h>
#include <string.h>
#include <sys/stat.h>

_Static_assert(sizeof(struct gate_bpf__bss) == sizeof(struct gate_state), "it is alone in .bss");

/* The Makefile drops the programs' source lines on purpose. */
static int print_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN || strstr(format, "missing .BTF.ext line info"))
        return 0;
    return vfprintf(stderr, format, arguments);
}

void quiet_libbpf(void)
{
    libbpf_set_print(print_warning);
}

static struct bpf_map *map_of(const struct gate_bpf *programs, size_t index)
{
    return index == MAP_STATE ? programs->maps.bss
                              : bpf_object__find_map_by_name(programs->obj, map_names[index]);
}

static int size_new_maps(const struct gate *gate, const struct gate_bpf *programs)
{
    return bpf_map__reuse_fd(programs->maps.bss, gate->maps[MAP_STATE]) ||
           bpf_map__set_max_entries(programs->maps.cpus, gate->cpu_count);
}

static int reuse_maps(const struct gate *gate, const struct gate_bpf *programs)
{
    for (size_t i = 0; i < MAP_COUNT; i++) {
        if (bpf_map__reuse_fd(map_of(programs, i), gate->maps[i]))
            return -1;
    }
    return 0;
}

/* These are the maps that some earlier layout lacks. An upgrade from it makes them new. */
static const struct {
    const char *name;
    uint32_t first_layout;
} later_maps[] = {
    {TAKEOVERS_PIN, 3},
    {UPKEEP_PIN, 3},
    {"holders", 3},
    {"cgroups", 3},
    {DOMAINS_PIN, FIRST_UNCORE_LAYOUT},
    {CPU_DOMAINS_PIN, FIRST_UNCORE_LAYOUT},
    {"uncore_events", FIRST_UNCORE_LAYOUT},
    {JOBS_SLOT_PIN, FIRST_SLOT_LAYOUT},
    {AUDIT_SLOT_PIN, FIRST_SLOT_LAYOUT},
    {TALLIES_SLOT_PIN, FIRST_SLOT_LAYOUT},
};

static int size_later_maps(const struct gate *gate, const struct gate_bpf *programs)
{
    const size_t slots =
        (gate->state_size - offsetof(struct gate_state, slots)) / sizeof(struct slot);

    return bpf_map__set_max_entries(programs->maps.takeovers, gate->cpu_count) ||
           bpf_map__set_max_entries(programs->maps.cgroups,
                                    (uint32_t)TABLE_SIZE(gate->state->tables[FILES])) ||
           bpf_map__set_max_entries(programs->maps.holders, (uint32_t)slots / HOLDERS_PER_LINE) ||
           bpf_map__set_max_entries(programs->maps.domains, DOMAINS_FOR(gate->cpu_count)) ||
           bpf_map__set_max_entries(programs->maps.cpu_domains, gate->cpu_count);
}

static int prepare_later_maps(const struct gate *gate, const struct gate_bpf *programs)
{
    if (size_later_maps(gate, programs))
        return -1;
    for (size_t i = 0; i < COUNT_OF(later_maps); i++) {
        AUTO_CLOSE int pinned = pin_open(later_maps[i].name);

        /* A gate that has lost a map of its own layout must not go on with an empty one. */
        if (pinned == -ENOENT &&
            (!gate_has_programs() || gate->state->layout < later_maps[i].first_layout))
            continue;
        if (pinned < 0 ||
            bpf_map__reuse_fd(bpf_object__find_map_by_name(programs->obj, later_maps[i].name),
                              pinned))
            return -1;
    }
    return 0;
}

static int adopt_new_maps(struct gate *gate, const struct gate_bpf *programs)
{
    for (size_t i = MAP_STATE + 1; i < MAP_COUNT; i++) {
        gate->maps[i] = fcntl(bpf_map__fd(map_of(programs, i)), F_DUPFD_CLOEXEC, 3);
        if (gate->maps[i] < 0)
            return system_failure("cannot hold the gate's maps");
    }
    return 0;
}

int programs_load(struct gate *gate, const struct features *features,
                  const struct calibration *calibration, struct gate_bpf **loaded)
{
    bool upgrading = gate->state;
    int error = upgrading ? 0 : state_create(gate);
    if (error)
        return error;
    struct gate_bpf *programs = *loaded = gate_bpf__open();

    if (!programs || (upgrading ? reuse_maps(gate, programs) : size_new_maps(gate, programs)) ||
        prepare_later_maps(gate, programs))
        return system_failure("cannot prepare the gate's programs");
    /* Each `load` publishes a new generation before it attaches, so no two sets of programs get the
     * same number. */
    programs->rodata->program_set = gate->generation + 1;
    memcpy(programs->rodata->tables, gate->state->tables, sizeof(gate->state->tables));
    for (size_t i = 0; i < TABLE_COUNT; i++)
        programs->rodata->table_sizes[i] = (uint32_t)TABLE_SIZE(gate->state->tables[i]);
    if (bpf_map__type(programs->maps.cgroups) == BPF_MAP_TYPE_HASH)
        programs->rodata->cgroups_key_offset = offsetof(struct file_key, address);
    programs->rodata->tallies_with_users = upgrading && gate_keeps_tallies_with_users(gate);
    programs->rodata->may_write_user_memory = !calibration->locked_down;
    programs->rodata->mmf_has_pinned = calibration->pinned_flag;
    programs->rodata->direct_map = calibration->direct_map;
    programs->rodata->resctrl_mounts = calibration->resctrl_mounts;
    bpf_program__set_autoload(programs->progs.check_ioctl_32, features->has_compat_hook);

    AUTO(old_maps_close) struct old_maps old = {0};

    error = old_maps_open(&old, programs->obj);
    if (error)
        return error;
    if (gate_bpf__load(programs))
        return system_failure("the kernel does not accept the gate (see `msrgate doctor`)");
    return upgrading ? old_maps_hand_on(&old, programs->obj) : adopt_new_maps(gate, programs);
}

/* The hooks are attached one by one. That is safe, because either a whole older set is still
 * running, or nobody has a grant yet. The order matters for one hook. record_exec records a
 * process's memory as private, and note_clone withdraws that when the process starts a thread. If
 * record_exec were attached first, a thread could go unnoticed, and the wrong record would stay. So
 * record_exec comes last. */
int programs_attach(struct gate_bpf *programs)
{
    bpf_program__set_autoattach(programs->progs.record_exec, false);
    if (gate_bpf__attach(programs) ||
        !(programs->links.record_exec = bpf_program__attach(programs->progs.record_exec)))
        return system_failure("cannot attach the gate's programs");
    return 0;
}

static int pin(int fd, const char *prefix, const char *name)
{
    AUTO_FREE char *path = xasprintf(PINS_IN_TRANSIT "/%s%s", prefix, name);

    return bpf_obj_pin(fd, path) ? system_failure("cannot pin %s", path) : 0;
}

int programs_pin_in_transit(const struct gate_bpf *programs)
{
    AUTO_FREE char *set = xasprintf("%u", programs->rodata->program_set);

    if (mkdir(PINS_IN_TRANSIT, 0700) || symlink(set, PINS_IN_TRANSIT "/" SET_NUMBER_LINK))
        return system_failure("cannot make %s", PINS_IN_TRANSIT);
    int error = pin(bpf_program__fd(programs->progs.administer), "", ADMIN_PIN);

    for (size_t i = 0; i < COUNT_OF(later_maps) && !error; i++)
        error = pin(bpf_object__find_map_fd_by_name(programs->obj, later_maps[i].name), "",
                    later_maps[i].name);
    for (size_t i = 0; i < MAP_COUNT && !error; i++)
        error = pin(bpf_map__fd(map_of(programs, i)), "", map_names[i]);
    for (int i = 0; i < programs->skeleton->prog_cnt && !error; i++) {
        const struct bpf_prog_skeleton *program = &programs->skeleton->progs[i];

        if (*program->link)
            error = pin(bpf_link__fd(*program->link), "link_", program->name);
        if (*program->link && !error && program_rests(program->name))
            error = pin(bpf_program__fd(*program->prog), PROGRAM_PREFIX, program->name);
    }
    return error;
}

void programs_close(struct gate_bpf **programs)
{
    gate_bpf__destroy(*programs);
    *programs = NULL;
}
