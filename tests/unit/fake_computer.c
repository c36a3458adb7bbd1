#include "tests/unit/fake_computer.h"

#include "compile/image.h"
#include "cpu/probe/probe.h"
#include "tests/unit/plans.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#define USUAL_GROUPS                                                          \
    {                                                                         \
        [SHARED_BY_PACKAGE] = 4, [SHARED_BY_MODULE] = 1, [SHARED_BY_CORE] = 1 \
    }
#define MAX_ENTRIES 64

static struct {
    const char *online, *possible;
    struct leaf {
        int cpu;
        uint32_t leaf, subleaf, words[4];
    } leaves[MAX_ENTRIES];
    struct value {
        int cpu;
        uint32_t msr;
        uint64_t value;
    } values[MAX_ENTRIES];
    const struct table_entry *entries;
    size_t leaf_count, value_count, entry_count;
    unsigned visiting, group_sizes[SHARINGS];
} fake = {.online = "0-3", .possible = "0-3", .group_sizes = USUAL_GROUPS};

int fake_read_error = -EIO;
struct resolved resolved;

void fake_reset(const char *online, const char *possible)
{
    fake.online = online;
    fake.possible = possible;
    fake.leaf_count = fake.value_count = fake.entry_count = 0;
    memcpy(fake.group_sizes, (unsigned[SHARINGS])USUAL_GROUPS, sizeof(fake.group_sizes));
    fake_read_error = -EIO;
}

void fake_cpuid(int cpu, uint32_t leaf, uint32_t subleaf, uint32_t eax, uint32_t ebx, uint32_t ecx,
                uint32_t edx)
{
    assert_true(fake.leaf_count < MAX_ENTRIES);
    fake.leaves[fake.leaf_count++] = (struct leaf){cpu, leaf, subleaf, {eax, ebx, ecx, edx}};
}

void fake_model(const char *vendor, unsigned family, unsigned model)
{
    uint32_t name[3], base = family < 15 ? family : 15;

    memcpy(name, vendor, sizeof(name));
    fake_cpuid(EVERY_CPU, 0, 0, 0x23, name[0], name[2], name[1]);
    fake_cpuid(EVERY_CPU, 1, 0,
               (family - base) << 20 | (model >> 4) << 16 | base << 8 | (model & 15) << 4, 0,
               1 << 15, 0);
}

void fake_msr(int cpu, uint32_t msr, uint64_t value)
{
    assert_true(fake.value_count < MAX_ENTRIES);
    fake.values[fake.value_count++] = (struct value){cpu, msr, value};
}

static int read_cpus(const char *name, struct cpuset *set)
{
    return cpuset_parse(strcmp(name, "online") == 0 ? fake.online : fake.possible, set);
}

void fake_topology(enum sharing sharing, unsigned size)
{
    fake.group_sizes[sharing] = size;
}

static bool read_group(unsigned cpu, enum sharing sharing, struct cpuset *group)
{
    unsigned size = fake.group_sizes[sharing];

    for (unsigned i = 0; i < size; i++)
        cpuset_add(group, cpu / size * size + i);
    return size;
}

static void on_each_cpu(const struct cpuset *cpus, void (*visit)(unsigned cpu, void *context),
                        void *context)
{
    FOR_EACH_CPU (cpu, cpus) {
        fake.visiting = cpu;
        visit(cpu, context);
    }
}

static void cpuid(uint32_t leaf, uint32_t subleaf, uint32_t words[4])
{
    memset(words, 0, 4 * sizeof(*words));
    for (const struct leaf *entry = fake.leaves; entry < fake.leaves + fake.leaf_count; entry++) {
        if (entry->leaf == leaf && entry->subleaf == subleaf &&
            (entry->cpu == EVERY_CPU || entry->cpu == (int)fake.visiting))
            memcpy(words, entry->words, sizeof(entry->words));
    }
}

static int read_msr(unsigned cpu, uint32_t msr, uint64_t *value)
{
    int status = fake_read_error;

    for (const struct value *entry = fake.values; entry < fake.values + fake.value_count; entry++) {
        if (entry->msr == msr && (entry->cpu == EVERY_CPU || entry->cpu == (int)cpu)) {
            *value = entry->value;
            status = 0;
        }
    }
    return status;
}

void fake_tables(const struct table_entry *entries, size_t count)
{
    fake.entries = entries;
    fake.entry_count = count;
}

static bool read_tables(struct table_entry **entries, size_t *count)
{
    for (size_t i = 0; i < fake.entry_count; i++)
        *APPEND(*entries, *count) = fake.entries[i];
    return fake_read_error != -EPERM;
}

void resolve_machine(const char *cpu_id)
{
    static const struct hardware hardware = {read_cpus, on_each_cpu, cpuid,
                                             read_msr,  read_group,  read_tables};

    machine_close(&resolved.machine);
    plan_free(&resolved.plan);
    assert_int_equal(machine_open_on(&hardware, cpu_id, &resolved.machine), 0);
    machine_survey(resolved.machine);
}

int resolve_text(const char *cpu_id, enum purpose purpose, const char *policy)
{
    AUTO(policy_free) struct policy parsed = {0};

    resolve_machine(cpu_id);
    assert_int_equal(policy_parse("p", policy, strlen(policy), &parsed), 0);
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(&parsed);

    capture_start();
    int status = resolve_policy(&parsed, &accounts, resolved.machine, purpose, &resolved.plan);

    resolved.messages = capture_end();
    return status;
}

void resolve_grant(const char *cpu_id, enum purpose purpose, const char *keys)
{
    AUTO_FREE char *policy = xasprintf("version: 1\ngrants:\n- {group: 7, %s}\n", keys);

    if (resolve_text(cpu_id, purpose, policy))
        fail_msg("%s: %s", keys, resolved.messages);
}

const struct plan_rule *rule_on(unsigned cpu, uint32_t msr)
{
    for (size_t i = 0; i < resolved.plan.binding_count; i++) {
        const struct plan_binding *binding = &resolved.plan.bindings[i];
        const struct plan_rule *rule = plan_find_rule(&resolved.plan, binding, msr);

        if (rule && cpuset_has(&binding->cpus, cpu))
            return rule;
    }
    return NULL;
}

uint64_t access_on(unsigned cpu, uint32_t msr)
{
    const struct plan_rule *rule = rule_on(cpu, msr);

    if (!rule)
        return UNLISTED;
    return rule->writable ? rule->write : READ_ONLY;
}

enum reason verdict_on_write(unsigned cpu, uint32_t msr, uint64_t value)
{
    struct plan *plan = &resolved.plan;
    struct identity who = {NO_UID, (uint32_t[]){7}, 1};
    struct question question = {&who, OP_WRITE, cpu, msr, value};

    add_kept(plan, (struct plan_kept){0, msr, cpu});
    AUTO(image_free) struct image image = image_build(plan, cpu + 1, 1);

    return image_decide(&image, plan, &question).verdict.reason;
}
