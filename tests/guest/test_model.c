/* Seeded random accesses under random policies, against a model that shares no code with the gate.
 * Three users keep their descriptors from the first policy to the last. Each is in another control
 * group. */
#include "cgroups.h"
#include "harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    POLICIES = 20,
    ACCESSES_PER_POLICY = 5000,
    USERS = 3,
    GRANTS = 12,
    FIRST_REGISTER = 0x202,
    REGISTERS = 14,
};

struct rule {
    bool listed, writable, keep, bounded;
    uint64_t write, set;
    unsigned low_bit; /* of the bound, which is 8 bits wide */
    unsigned min, max;
};

/* Each path lists who is in it or below it. */
static const struct {
    const char *path, *users;
} cgroups[] = {{"/m", "ab"},   {"/m/1", "a"}, {"/m/1/x", "a"},  {"/m/1/x/y", ""},
               {"/m/12", "b"}, {"/mm", "c"},  {"/mm/m/1", "c"}, {"/1", ""}};
static const char *const homes[USERS] = {"/m/1/x", "/m/12", "/mm/m/1"};

struct grant {
    char in_cgroup[USERS + 1]; /* the users' initials */
    bool to_anyone, to_group;
    unsigned id;
    unsigned cpus; /* a bitmap */
    struct rule rules[REGISTERS];
};

struct model {
    unsigned short seed[3];
    struct grant grants[GRANTS];
    uint64_t kept[2][REGISTERS], held[2][REGISTERS];
    unsigned outcomes[2][2]; /* by whether it was a write, and whether it was allowed */
};
#define MODEL ((struct model *)shared)

static unsigned below(unsigned limit)
{
    return nrand48(MODEL->seed) % limit;
}

static uint64_t random_bits(void)
{
    uint64_t high = (uint32_t)jrand48(MODEL->seed);

    return high << 32 | (uint32_t)jrand48(MODEL->seed);
}

static bool admits(const struct rule *rule, uint64_t value, uint64_t kept)
{
    unsigned field = value >> rule->low_bit & 0xff;

    for (int bit = 0; bit < 64; bit++) {
        bool is_set = value >> bit & 1;

        if (!(rule->write >> bit & 1) && is_set != (rule->keep && kept >> bit & 1))
            return false;
        if (rule->set >> bit & 1 && !is_set)
            return false;
    }
    return rule->writable && (!rule->bounded || (field >= rule->min && field <= rule->max));
}

static bool applies(const struct grant *grant, uid_t user, unsigned cpu)
{
    bool in_group = grant->id == user || grant->id == (user == CAROL ? POWER_GID : PERF_GID);

    return grant->cpus >> cpu & 1 && strchr(grant->in_cgroup, 'a' + (int)(user - ALICE)) &&
           (grant->to_anyone || (grant->to_group ? in_group : grant->id == user));
}

static bool allows(uid_t user, unsigned cpu, unsigned index, bool writing, uint64_t value)
{
    for (const struct grant *grant = MODEL->grants; grant < MODEL->grants + GRANTS; grant++) {
        const struct rule *rule = &grant->rules[index];

        if (applies(grant, user, cpu) && rule->listed &&
            (!writing || admits(rule, value, MODEL->kept[cpu][index])))
            return true;
    }
    return false;
}

static struct rule random_rule(void)
{
    struct rule rule = {.listed = below(3) == 0, .writable = below(4) != 0};
    unsigned kind = below(8);

    if (!rule.writable)
        return rule;
    rule.write = kind == 0 ? 0 : kind < 3 ? UINT64_MAX : random_bits();
    rule.keep = below(3) == 0;
    if (below(4) == 0)
        rule.set = rule.write & 1ULL << below(64);
    if (below(4) == 0) {
        rule.bounded = true;
        rule.low_bit = below(57);
        rule.write |= 0xffULL << rule.low_bit;
        rule.min = below(128);
        rule.max = 128 + below(128);
    }
    return rule;
}

static void print_rule(FILE *yaml, unsigned index, const struct rule *rule)
{
    fprintf(yaml, "      - {msr: %#x, unsafe: true", FIRST_REGISTER + index);
    if (rule->writable)
        fprintf(yaml, ", write: %#" PRIx64, rule->write);
    if (rule->keep)
        fputs(", others: keep", yaml);
    if (rule->set)
        fprintf(yaml, ", set: %#" PRIx64, rule->set);
    if (rule->bounded)
        fprintf(yaml, ", bounds: [{bits: %u-%u, min: %u, max: %u}]", rule->low_bit,
                rule->low_bit + 7, rule->min, rule->max);
    fputs("}\n", yaml);
}

static void add_random_grant(FILE *yaml, struct grant *grant)
{
    static const char *const cpu_lists[] = {NULL, "0", "1", "0-1"};
    static const unsigned ids[] = {ALICE, BOB, CAROL, PERF_GID, POWER_GID, PERF_GID};

    grant->id = ids[below(COUNT_OF(ids))];
    grant->to_group = below(4) == 0 ? grant->id < PERF_GID : grant->id >= PERF_GID;
    grant->cpus = 1 + below(3);
    const unsigned place = below(2 * COUNT_OF(cgroups));
    const bool has_cgroup = place < COUNT_OF(cgroups);

    grant->to_anyone = has_cgroup && below(3) == 0;
    snprintf(grant->in_cgroup, sizeof(grant->in_cgroup), "%s",
             has_cgroup ? cgroups[place].users : "abc");
    fprintf(yaml, "  - cpus: %s\n", cpu_lists[grant->cpus]);
    if (has_cgroup)
        fprintf(yaml, "    cgroup: %s\n", cgroups[place].path);
    if (!grant->to_anyone)
        fprintf(yaml, "    %s: %u\n", grant->to_group ? "group" : "user", grant->id);
    fputs("    registers:\n", yaml);
    for (unsigned i = 0; i < REGISTERS; i++)
        grant->rules[i] = random_rule();
    grant->rules[below(REGISTERS)].listed = true;
    for (unsigned i = 0; i < REGISTERS; i++) {
        if (grant->rules[i].listed)
            print_rule(yaml, i, &grant->rules[i]);
    }
}

static void apply_random_policy(void)
{
    char *text;
    size_t size;
    FILE *yaml = open_memstream(&text, &size);

    for (unsigned cpu = 0; cpu < 2; cpu++) {
        for (unsigned i = 0; i < REGISTERS; i++) {
            MODEL->held[cpu][i] = MODEL->kept[cpu][i] = random_bits();
            plant(cpu, FIRST_REGISTER + i, MODEL->kept[cpu][i]);
        }
    }
    for (unsigned i = 0; i < GRANTS; i++)
        add_random_grant(yaml, &MODEL->grants[i]);
    fclose(yaml);
    use_policy("version: 1\ngrants:\n%s", text);
    free(text);
}

/* Most values fit some rule, whoever it is for, or miss it by one bit. */
static uint64_t random_value(unsigned cpu, unsigned index)
{
    const struct rule *rule = &MODEL->grants[below(GRANTS)].rules[index];
    uint64_t value = (random_bits() & rule->write) | rule->set;

    if (rule->keep)
        value |= MODEL->kept[cpu][index] & ~rule->write;
    return below(3) ? value : value ^ 1ULL << below(64);
}

enum path {
    PREAD,
    READ,
    PWRITE,
    WRITE,
    IOCTL,
    PATHS
};

static int take_path(enum path path, int fd, uint32_t msr, uint64_t *value)
{
    if (path == PREAD)
        return pread_msr(fd, msr, value);
    if (path == PWRITE)
        return pwrite_msr(fd, msr, *value);
    if (path == IOCTL)
        return ioctl_msr(fd, msr, *value);
    lseek(fd, msr, SEEK_SET);
    return (path == READ ? read(fd, value, 8) : write(fd, value, 8)) == 8 ? 0 : -1;
}

static void compare_one_access(uid_t user, int fd, unsigned cpu)
{
    enum path path = below(PATHS);
    unsigned index = below(REGISTERS);
    uint32_t msr = FIRST_REGISTER + index;
    uint64_t value = random_value(cpu, index), *held = &MODEL->held[cpu][index];
    bool writing = path >= PWRITE, allowed = allows(user, cpu, index, writing, value);
    int error = take_path(path, fd, msr, &value) ? errno : 0;

    if (error != (allowed ? 0 : EACCES)) {
        shell("cat " POLICY_PATH);
        fail_msg("user %u, CPU %u, path %d, register %#x, value %#" PRIx64 ": errno %d", user, cpu,
                 path, msr, value, error);
    }
    if (writing && allowed)
        *held = value;
    if (writing || allowed)
        assert_int_equal(writing ? inspect(cpu, msr) : value, *held);
    MODEL->outcomes[writing][allowed]++;
}

/* Root and the users take turns: step n belongs to user n % (USERS + 1), and 0 is root. */
static int step_of(int round, int turn)
{
    return round * (USERS + 1) + turn;
}

static void take_turns(void)
{
    uid_t user = getuid();
    int turn = 1 + (int)(user - ALICE);
    const int fds[] = {open_msr(0), open_msr(1)};

    for (int round = 0; round <= POLICIES; round++) {
        await_step(step_of(round, turn));
        for (unsigned cpu = 0; round && cpu < 2; cpu++) {
            pin_to_cpu(cpu);
            for (int i = 0; i <= ACCESSES_PER_POLICY / USERS / 2; i++)
                compare_one_access(user, fds[cpu], cpu);
        }
        reach_step(step_of(round, turn) + 1);
    }
}

static void test_100000_accesses_agree_with_the_model(void **state)
{
    unsigned total = 0;

    *MODEL = (struct model){.seed = {0x6d73, 0x7267, 0x6174}};
    use_policy("version: 1\ngrants:\n"
               "  - {group: perf, registers: [{msr: 0x10}]}\n"
               "  - {group: power, registers: [{msr: 0x10}]}\n");
    pid_t users[USERS];

    mount_cgroups();
    for (int i = 0; i < USERS; i++) {
        enter_cgroup(homes[i]);
        users[i] = start_as(ALICE + i, take_turns);
    }
    enter_cgroup("");
    for (int round = 0; round <= POLICIES; round++) {
        await_step(step_of(round, 0));
        if (round)
            apply_random_policy();
        reach_step(step_of(round, 1));
    }
    for (int i = 0; i < USERS; i++)
        finish(users[i]);
    for (int i = 0; i < 4; i++) {
        assert_true(MODEL->outcomes[i / 2][i % 2] > 5000);
        total += MODEL->outcomes[i / 2][i % 2];
    }
    assert_true(total >= 100000);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_100000_accesses_agree_with_the_model),
    };

    return run_guest_tests(argc, argv, tests);
}
