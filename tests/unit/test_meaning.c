/* Seeded properties of the comparison of policies. However a policy is spelt, it means the same;
 * and whatever changes the kernel's decision is reported, for the right subject, CPU and side. */
#include "compile/difference.h"
#include "compile/image.h"
#include "compile/resolve.h"
#include "cpu/probe/probe.h"
#include "tests/unit/plans.h"
#include "tests/unit/scratch.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <inttypes.h>
#include <sys/stat.h>

#define ROUNDS 300
#define SUBJECTS 3
#define CPUS 4
#define FIRST_MSR 0x202
#define MSRS 2
#define MAX_FACTS 12
#define FILES 3
/* Masks and bounds lie in four bits, and a fifth stands for all the others. */
#define VALUES 32

static const char *const subjects[SUBJECTS] = {"user: 7", "group: 7", "group: 8"};
static const char *const files[FILES] = {"policy.yaml", "policy.d/a.yaml", "policy.d/b.yaml"};
static struct machine *machine;

/* One rule for one subject. */
struct fact {
    unsigned subject, cpus, msr;
    bool writable, keep;
    uint64_t write, set;
    unsigned bound_count;
    struct {
        unsigned low, high, min, max;
    } bounds[2];
};

struct facts {
    struct fact items[MAX_FACTS];
    size_t count;
};

static unsigned below(unsigned limit)
{
    return limit ? (unsigned)random() % limit : 0;
}

static void choose_bounds(struct fact *fact)
{
    fact->bound_count = below(2) * (1 + below(2));
    for (unsigned i = 0; i < fact->bound_count; i++) {
        unsigned low = below(2) * 2, high = low ? 3 : 1 + below(2) * 2;
        unsigned values = 2U << (high - low), min = below(2) * below(values);

        fact->bounds[i] = (__typeof__(fact->bounds[0])){low, high, min, min + below(values - min)};
        fact->write |= 1U << low;
    }
}

static struct fact random_fact(void)
{
    struct fact fact = {.subject = below(SUBJECTS), .writable = below(4), .keep = below(2)};

    fact.cpus = 1 + below((1 << CPUS) - 1);
    fact.msr = FIRST_MSR + below(MSRS);
    fact.write = below(6) ? below(16) : UINT64_MAX;
    fact.set = below(3) ? 0 : fact.write & below(16);
    choose_bounds(&fact);
    return fact;
}

static struct facts random_facts(void)
{
    struct facts facts = {.count = 1 + below(MAX_FACTS - 1)};

    for (size_t i = 0; i < facts.count; i++)
        facts.items[i] = random_fact();
    return facts;
}

/* Most changes are small ones, which a careless comparison would take for none. */
static void change_one(struct facts *facts)
{
    struct fact *fact = &facts->items[below((unsigned)facts->count)];
    const struct fact other = random_fact();

    switch (below(8)) {
    case 0:
        *fact = facts->items[--facts->count];
        break;
    case 1:
        facts->items[facts->count++] = other;
        break;
    case 2:
        fact->cpus = other.cpus;
        break;
    case 3:
        fact->keep = !fact->keep;
        break;
    case 4:
        fact->write |= 1U << below(4);
        break;
    case 5:
        fact->set = fact->write & below(16);
        break;
    case 6:
        fact->subject = other.subject;
        break;
    default:
        choose_bounds(fact);
    }
}

static char *spell_rule(const struct fact *fact)
{
    char *text =
        xasprintf(below(2) ? "{msr: 0x%x, unsafe: true" : "{unsafe: yes, msr: %u", fact->msr);
    const unsigned first = below(2);

    if (fact->writable) {
        xappend(&text, "", ", write: 0x%" PRIx64 ", set: 0x%" PRIx64 ", others: %s, bounds: [",
                fact->write, fact->set, fact->keep ? "keep" : "zero");
        for (unsigned i = 0; i < fact->bound_count; i++) {
            const __auto_type bound = fact->bounds[(first + i) % fact->bound_count];

            xappend(&text, i ? ", " : "", "{bits: %u-%u, min: %u, max: %u}", bound.low, bound.high,
                    bound.min, bound.max);
        }
    }
    xappend(&text, "", fact->writable ? "]}" : "}");
    return text;
}

struct spelling {
    char *grants[FILES], *profiles[FILES];
    unsigned profile_count;
};

static void spell_grant(struct spelling *spelling, unsigned subject, unsigned cpus,
                        const char *rules)
{
    AUTO_FREE char *list = cpuset_format(&(struct cpuset){{cpus}});
    AUTO_FREE char *body = xasprintf("registers: [%s]", rules);

    for (int depth = 0; depth < MAX_PROFILE_DEPTH && below(3) == 0; depth++) {
        xappend(&spelling->profiles[below(FILES)], ", ", "p%u: {%s}", spelling->profile_count,
                body);
        free(body);
        body = xasprintf("profiles: [p%u]", spelling->profile_count++);
    }
    xappend(&spelling->grants[below(FILES)], ", ", "{%s, cpus: '%s', %s}", subjects[subject], list,
            body);
}

/* Takes a random part of one fact's CPUs, and grants it together with other facts that need them.
 * `left` has the CPUs that each fact still lacks. */
static void spell_some(struct spelling *spelling, const struct facts *facts, unsigned *left)
{
    const size_t chosen = below((unsigned)facts->count);
    const unsigned cpus = left[chosen] & (below(2) ? ~0U : below(1 << CPUS));
    AUTO_FREE char *rules = NULL;

    for (size_t i = 0; cpus && i < facts->count; i++) {
        const struct fact *fact = &facts->items[i];

        if (fact->subject != facts->items[chosen].subject || cpus & ~fact->cpus ||
            (i != chosen && below(2)))
            continue;
        AUTO_FREE char *rule = spell_rule(fact);

        xappend(&rules, ", ", "%s", rule);
        if (below(4) == 0)
            xappend(&rules, ", ", "{msr: %u, unsafe: true}", fact->msr);
        left[i] &= ~cpus;
    }
    if (rules)
        spell_grant(spelling, facts->items[chosen].subject, cpus, rules);
}

static void write_files(const struct facts *facts)
{
    struct spelling spelling = {0};
    unsigned left[MAX_FACTS] = {0};

    for (size_t i = 0; i < facts->count; i++)
        left[i] = facts->items[i].cpus;
    while (memcmp(left, (unsigned[MAX_FACTS]){0}, sizeof(left)) != 0)
        spell_some(&spelling, facts, left);
    for (size_t i = 0; i < FILES; i++) {
        AUTO_FREE char *grants = spelling.grants[i], *profiles = spelling.profiles[i];
        AUTO_FREE char *text =
            xasprintf("version: 1\nprofiles: {%s}\ngrants: [%s]\n", profiles ?: "", grants ?: "");

        scratch_write(files[i], text);
    }
}

/* Each call spells the facts in another way. */
static struct plan plan_of(const struct facts *facts)
{
    AUTO(policy_free) struct policy policy = {0};
    struct plan plan = {0};

    write_files(facts);
    assert_int_equal(policy_read(files[0], TRUST_ANY_FILE, &policy), 0);
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(&policy);

    capture_start();
    int error = resolve_policy(&policy, &accounts, machine, RESOLVE_TO_INSPECT, &plan);
    const char *messages = capture_end();

    if (error)
        fail_msg("%s", messages);
    return plan;
}

static void spelling_makes_no_difference(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= ROUNDS; seed++) {
        srandom(seed);
        const struct facts facts = random_facts();
        AUTO(plan_free) struct plan one = plan_of(&facts), other = plan_of(&facts);
        AUTO(difference_free)
        struct difference difference = difference_of(&one, &other, ACCOUNTS_BY_ID, RANGES_AS_READ);

        if (!difference_is_empty(&difference) || plan_digest(&one) != plan_digest(&other))
            fail_msg("seed %u", seed);
    }
}

/* One bit for each value that may be written, and one more for reading. */
static uint64_t allowed(const struct image *image, const struct plan *plan, unsigned subject,
                        unsigned cpu, uint32_t msr)
{
    uint32_t group = subject == 1 ? 7 : 8;
    const struct identity who = {subject ? 99 : 7, &group, subject ? 1 : 0};
    uint64_t bits = 0;

    for (unsigned value = 0; value <= VALUES; value++) {
        const struct question question = {&who, value < VALUES ? OP_WRITE : OP_READ, cpu, msr,
                                          value};

        if (image_decide(image, plan, &question).verdict.reason == REASON_ALLOWED)
            bits |= 1ULL << value;
    }
    return bits;
}

static bool reported_wider(const struct difference *difference, enum side side, unsigned subject,
                           unsigned cpu, uint32_t msr)
{
    for (size_t i = 0; i < difference->subject_count; i++) {
        const struct subject_change *change = &difference->subjects[i];
        const struct subject *own = change->sides[side];

        if (!own || own->who.kind + own->who.id - 7 != subject)
            continue;
        for (size_t r = 0; r < change->register_count; r++) {
            if (change->registers[r].msr == msr &&
                cpuset_has(&difference->cpusets.sets[change->registers[r].cpus], cpu))
                return change->registers[r].wider[side];
        }
    }
    return false;
}

/* Returns how many gains and losses the kernel's decision shows, with some kept values. */
static unsigned check_against_decisions(const struct difference *difference,
                                        const struct plan *plans, unsigned seed)
{
    AUTO(image_free) struct image before = image_build(&plans[BEFORE], CPUS, 1);
    AUTO(image_free) struct image after = image_build(&plans[AFTER], CPUS, 1);
    unsigned found = 0;

    for (unsigned i = 0; i < SUBJECTS * CPUS * MSRS; i++) {
        const unsigned subject = i % SUBJECTS, cpu = i / SUBJECTS % CPUS;
        const uint32_t msr = FIRST_MSR + i / SUBJECTS / CPUS;
        const uint64_t sets[SIDES] = {allowed(&before, &plans[BEFORE], subject, cpu, msr),
                                      allowed(&after, &plans[AFTER], subject, cpu, msr)};

        FOR_EACH_SIDE (side) {
            bool wider = sets[side] & ~sets[!side];

            if (wider && !reported_wider(difference, side, subject, cpu, msr))
                fail_msg("seed %u: %s, CPU %u, 0x%x", seed, subjects[subject], cpu, msr);
            found += wider;
        }
    }
    return found;
}

static void every_change_of_a_decision_is_reported(void **state)
{
    unsigned rounds_with_changes = 0;

    (void)state;
    for (unsigned seed = 1; seed <= 4 * ROUNDS; seed++) {
        srandom(seed);
        struct facts facts = random_facts();
        struct plan plans[SIDES] = {plan_of(&facts)};

        change_one(&facts);
        plans[AFTER] = plan_of(&facts);
        for (unsigned i = 0; i < CPUS * MSRS; i++) {
            const struct plan_kept kept = {below(VALUES), FIRST_MSR + i / CPUS, i % CPUS};

            FOR_EACH_SIDE (side)
                add_kept(&plans[side], kept);
        }
        struct difference difference =
            difference_of(&plans[BEFORE], &plans[AFTER], ACCOUNTS_BY_ID, RANGES_AS_READ);

        rounds_with_changes += check_against_decisions(&difference, plans, seed) > 0;
        assert_int_equal(difference_is_empty(&difference),
                         plan_digest(&plans[BEFORE]) == plan_digest(&plans[AFTER]));
        difference_free(&difference);
        FOR_EACH_SIDE (side)
            plan_free(&plans[side]);
    }
    assert_true(rounds_with_changes > 2 * ROUNDS);
}

static int set_up(void **state)
{
    return scratch_enter(state) || mkdir("policy.d", 0755) ||
           machine_open("GenuineIntel-6-55", &machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelling_makes_no_difference),
        cmocka_unit_test(every_change_of_a_decision_is_reported),
    };

    return cmocka_run_group_tests(tests, set_up, scratch_leave);
}
