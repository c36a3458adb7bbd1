#include "gate/features.h"

#include "bpf/state.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <bpf/btf.h>
#include <gate.skel.h>

#define NEWER_KERNEL "boot a newer kernel, such as Debian 12's or RHEL 9.4's"
#define BUILT_WITH(option) "boot a kernel built with " option "=y"
/* A kernel without it sends 32-bit ioctls through file_ioctl. compat.c makes sure of that. */
#define COMPAT_HOOK "bpf_lsm_file_ioctl_compat"

enum kind {
    RELIABLE_HOOKS,
    HELPER,
    HOOK,
    TRACED_FUNCTION,
    PERF_STATE,
    OPTIONAL,
};

/* One message names all that is missing of a kind. */
static const struct {
    const char *words;
    const char *fix;
} kinds[OPTIONAL] = {
    /* Before that function came, a preempted task inside an LSM program made others skip it. */
    [RELIABLE_HOOKS] = {"can skip BPF LSM programs, and so let any access through: it lacks",
                        NEWER_KERNEL},
    [HELPER] = {"lacks BPF helpers:", NEWER_KERNEL},
    [HOOK] = {"lacks BPF LSM hooks:", BUILT_WITH("CONFIG_BPF_LSM and CONFIG_SECURITY_NETWORK")},
    [TRACED_FUNCTION] = {"lacks functions that the gate attaches to:", NEWER_KERNEL},
    [PERF_STATE] = {"does not describe perf's counters: it lacks",
                    "boot a kernel whose BTF has per-CPU variables"},
};

/* The newest that the programs call. A kernel that has these has the others. */
static const char *const helpers[] = {"bpf_find_vma", "bpf_loop", "bpf_strncmp",
                                      "bpf_task_pt_regs"};

/* Those fields of bpf/kernel.h that depend on the kernel's configuration. */
static const struct {
    const char *structure;
    const char *name;
    const char *fix;
} fields[] = {
    {"mm_struct", "owner", BUILT_WITH("CONFIG_MEMCG")},
    {"mm_struct", "ioctx_table", BUILT_WITH("CONFIG_AIO")},
    {"mm_struct", "notifier_subscriptions", BUILT_WITH("CONFIG_MMU_NOTIFIER")},
    {"cgroup", "ancestors", NEWER_KERNEL},
    {"task_struct", "io_uring", BUILT_WITH("CONFIG_IO_URING")},
};

/* A function or a variable of the kernel's. */
struct symbol {
    char *name;
    enum kind kind;
    bool found;
};

struct symbols {
    struct symbol *items;
    size_t count;
};

static struct symbol *listed(const struct symbols *symbols, const char *name)
{
    for (size_t i = 0; i < symbols->count; i++) {
        if (strcmp(symbols->items[i].name, name) == 0)
            return &symbols->items[i];
    }
    return NULL;
}

static void want(struct symbols *symbols, enum kind kind, const char *name)
{
    if (!listed(symbols, name))
        *APPEND(symbols->items, symbols->count) = (struct symbol){xstrdup(name), kind, false};
}

static void symbols_free(struct symbols *symbols)
{
    for (size_t i = 0; i < symbols->count; i++)
        free(symbols->items[i].name);
    free(symbols->items);
}

/* The programs' sections, such as "lsm/file_open", say where they attach. */
static int want_attach_points(struct symbols *symbols)
{
    struct gate_bpf *programs = gate_bpf__open();
    struct bpf_program *program;

    if (!programs)
        return -errno;
    bpf_object__for_each_program(program, programs->obj)
    {
        const char *target = strchr(bpf_program__section_name(program), '/');
        bool is_hook = bpf_program__type(program) == BPF_PROG_TYPE_LSM;

        if (!target)
            continue;
        AUTO_FREE char *name = xasprintf("%s%s", is_hook ? "bpf_lsm_" : "", target + 1);

        want(symbols, is_hook ? HOOK : TRACED_FUNCTION, name);
    }
    gate_bpf__destroy(programs);
    return 0;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct symbol *)left)->name, ((const struct symbol *)right)->name);
}

/* In one pass: btf__find_by_name would go through some 100,000 types for each name. */
static void find_symbols(const struct btf *btf, struct symbols *symbols)
{
    qsort(symbols->items, symbols->count, sizeof(*symbols->items), by_name);
    for (uint32_t id = 1, end = btf__type_cnt(btf); id < end; id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        if (!btf_is_func(type) && !btf_is_var(type))
            continue;
        const struct symbol key = {.name = (char *)btf__name_by_offset(btf, type->name_off)};
        struct symbol *symbol =
            key.name ? bsearch(&key, symbols->items, symbols->count, sizeof(key), by_name) : NULL;

        if (symbol)
            symbol->found = true;
    }
}

static void add_lack(struct features *features, char *message, const char *fix)
{
    struct lack *lack = APPEND(features->lacks, features->lack_count);

    lack->message = message;
    lack->fix = fix;
}

static void name_missing(struct features *features, const struct symbols *symbols, enum kind kind)
{
    char *message = NULL;

    for (size_t i = 0; i < symbols->count; i++) {
        const struct symbol *symbol = &symbols->items[i];

        if (symbol->kind != kind || symbol->found)
            continue;
        AUTO_FREE char *so_far = message;

        message = so_far ? xasprintf("%s, %s", so_far, symbol->name)
                         : xasprintf("this kernel %s %s", kinds[kind].words, symbol->name);
    }
    if (message)
        add_lack(features, message, kinds[kind].fix);
}

static void check_symbols(struct features *features, const struct btf *btf)
{
    AUTO(symbols_free) struct symbols symbols = {0};

    want(&symbols, RELIABLE_HOOKS, "bpf_trampoline_enter");
    want(&symbols, PERF_STATE, "cpu_hw_events");
    want(&symbols, OPTIONAL, COMPAT_HOOK);
    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        want(&symbols, HELPER, helpers[i]);
    int error = want_attach_points(&symbols);

    if (error)
        add_lack(features, xasprintf("libbpf cannot read the gate: %s", strerror(-error)),
                 "install the libbpf that msrgate was built with");
    find_symbols(btf, &symbols);
    for (enum kind kind = 0; kind < OPTIONAL; kind++)
        name_missing(features, &symbols, kind);
    features->has_compat_hook = listed(&symbols, COMPAT_HOOK)->found;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the kernel nests its unnamed structures */
static bool has_field(const struct btf *btf, uint32_t structure, const char *name)
{
    const struct btf_type *type = btf__type_by_id(btf, structure);

    for (unsigned i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i;

        if (member->name_off ? strcmp(btf__name_by_offset(btf, member->name_off), name) == 0
                             : has_field(btf, member->type, name))
            return true;
    }
    return false;
}

static void check_fields(struct features *features, const struct btf *btf)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        int id = btf__find_by_name_kind(btf, fields[i].structure, BTF_KIND_STRUCT);

        if (id < 0 || !has_field(btf, (uint32_t)id, fields[i].name))
            add_lack(
                features,
                xasprintf("this kernel lacks the field %s.%s", fields[i].structure, fields[i].name),
                fields[i].fix);
    }
}

struct features features_find(void)
{
    libbpf_print_fn_t printer = libbpf_set_print(NULL);
    struct btf *btf = btf__parse_raw(BTF_PATH);
    struct features features = {.has_btf = btf};

    if (btf) {
        check_symbols(&features, btf);
        check_fields(&features, btf);
    } else if (errno == ENOENT) {
        add_lack(&features, xstrdup(BTF_PATH " is missing"), BUILT_WITH("CONFIG_DEBUG_INFO_BTF"));
    } else {
        add_lack(&features, xasprintf("cannot read " BTF_PATH ": %m"),
                 "install a libbpf that is as new as the kernel");
    }
    btf__free(btf);
    libbpf_set_print(printer);
    return features;
}

void features_free(struct features *features)
{
    for (size_t i = 0; i < features->lack_count; i++)
        free(features->lacks[i].message);
    free(features->lacks);
    *features = (struct features){0};
}

int features_require(const struct features *features)
{
    for (size_t i = 0; i < features->lack_count; i++)
        notice("%s; %s", features->lacks[i].message, features->lacks[i].fix);
    return features->lack_count ? -EOPNOTSUPP : 0;
}
