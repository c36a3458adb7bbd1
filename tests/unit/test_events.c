/* Events in words, the policy suggested for them, and the usage of their commands. */
#include "scratch.h"

#include "compile/image.h"
#include "cpu/probe/probe.h"
#include "report/events/proposal.h"
#include "report/events/sink.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <time.h>

#define USER 54321
#define PLAIN_MSR 0x9000
#define CPUS 4

static struct machine *machine;
static struct batch refusals;

static int set_up(void **state)
{
    return machine_open("GenuineIntel-6-55", &machine) || scratch_enter(state);
}

static int tear_down(void **state)
{
    machine_close(&machine);
    return scratch_leave(state);
}

static struct log_entry *refuse(enum operation operation, unsigned cpu, uint32_t msr,
                                uint64_t value)
{
    struct event *event = APPEND(refusals.events, refusals.event_count);

    *event = (struct event){
        .uid = USER,
        .entry = {.count = 1,
                  .operation = operation,
                  .cpu = cpu,
                  .msr = msr,
                  .value = value,
                  .known = operation == OP_WRITE ? KNOWN_MSR | KNOWN_VALUE : KNOWN_MSR,
                  .verdict.reason = REASON_UNLISTED}};
    return &event->entry;
}

static int forget(void **state)
{
    (void)state;
    batch_free(&refusals);
    return 0;
}

struct proposed {
    char *text;
    struct plan plan;
    struct image image;
};

/* Takes the suggestion through the reader and the linter, as `apply` would. */
static struct proposed propose(void)
{
    struct proposed proposed = {0};
    struct policy policy = {0};
    size_t size;
    FILE *out = open_memstream(&proposed.text, &size);

    proposal_print(out, machine, &refusals);
    fclose(out);
    scratch_write("proposed.yaml", proposed.text);
    assert_int_equal(policy_read("proposed.yaml", TRUST_ANY_FILE, &policy), 0);
    AUTO(accounts_free) struct accounts accounts = accounts_look_up(&policy);
    assert_int_equal(
        resolve_policy(&policy, &accounts, machine, RESOLVE_TO_INSPECT, &proposed.plan), 0);
    policy_free(&policy);
    proposed.image = image_build(&proposed.plan, CPUS, 1);
    return proposed;
}

static void proposed_free(struct proposed *proposed)
{
    free(proposed->text);
    image_free(&proposed->image);
    plan_free(&proposed->plan);
}

static bool allows(const struct proposed *proposed, enum operation operation, unsigned cpu,
                   uint32_t msr, uint64_t value)
{
    const struct question question = {&(struct identity){.uid = USER}, operation, cpu, msr, value};

    return image_decide(&proposed->image, &proposed->plan, &question).verdict.reason ==
           REASON_ALLOWED;
}

static void test_an_empty_log_suggests_an_empty_policy(void **state)
{
    (void)state;
    AUTO(proposed_free) struct proposed proposed = propose();

    assert_int_equal(proposed.plan.binding_count, 0);
}

static void test_a_refused_field_gets_the_bounds_that_were_tried(void **state)
{
    (void)state;
    refuse(OP_WRITE, 0, PLAIN_MSR, 0x8030)->verdict =
        (struct verdict){.reason = REASON_BOUND, .bits = 0xff0};
    refuse(OP_WRITE, 0, PLAIN_MSR, 0x8050);
    for (unsigned cpu = 1; cpu < CPUS; cpu++)
        refuse(OP_READ, cpu, PLAIN_MSR, 0);
    AUTO(proposed_free) struct proposed proposed = propose();

    assert_contains(proposed.text, "cpus: 0\n    registers:\n      - {msr: 0x9000, write: 0x8070, "
                                   "set: 0x8010, bounds: [{bits: 4-11, min: 0x3, max: 0x5}]}\n");
    assert_contains(proposed.text, "cpus: 1-3\n    registers:\n      - {msr: 0x9000}\n");
}

static void test_what_is_dangerous_or_beyond_rules_is_named_once(void **state)
{
    (void)state;
    refuse(OP_READ, 0, 0xc0000082, 0);
    refuse(OP_READ, 1, 0xc0000082, 0);
    refuse(OP_WRITE, 0, 0x186, 0x5100c0); /* with the interrupt bit */
    refuse(OP_WRITE, 0, 0x186, 0x4100c0);
    refuse(OP_WRITE, 0, PLAIN_MSR, 1)->verdict.reason = REASON_NEEDS_RUN;
    refuse(OP_READ, 0, PLAIN_MSR + 1, 0)->verdict.reason = REASON_LOCKED_OUT;
    refuse(OP_WRITE, 0, PLAIN_MSR + 2, 0)->known = KNOWN_MSR;
    refuse(OP_READ, 0, 0, 0)->known = 0;
    AUTO(proposed_free) struct proposed proposed = propose();
    size_t remarks = 0;

    for (const char *at = proposed.text; (at = strstr(at, "# Left out")); at++)
        remarks++;
    assert_int_equal(remarks, 6);
    assert_contains(proposed.text, "0xc0000082");
    assert_int_equal(proposed.plan.rule_count, 1);
    assert_true(allows(&proposed, OP_WRITE, 0, 0x186, 0x4100c0));
    assert_false(allows(&proposed, OP_WRITE, 0, 0x186, 0x5100c0));
}

static void assert_within_what_was_tried(const struct proposed *proposed, unsigned cpu,
                                         uint32_t msr, unsigned shift)
{
    uint64_t any = 0, all = UINT64_MAX;
    bool touched = false, written = false;

    for (size_t i = 0; i < refusals.event_count; i++) {
        const struct log_entry *entry = &refusals.events[i].entry;

        if (entry->cpu != cpu || entry->msr != msr)
            continue;
        assert_true(allows(proposed, entry->operation, cpu, msr, entry->value));
        touched = true;
        written |= entry->operation == OP_WRITE;
        any |= entry->operation == OP_WRITE ? entry->value : 0;
        all &= entry->operation == OP_WRITE ? entry->value : UINT64_MAX;
    }
    assert_int_equal(allows(proposed, OP_READ, cpu, msr, 0), touched);
    for (uint64_t byte = 0; byte < 256; byte++) {
        if (!written || byte << shift & ~any || ~(byte << shift) & all)
            assert_false(allows(proposed, OP_WRITE, cpu, msr, byte << shift));
    }
}

static void test_random_refusals_are_allowed_and_nothing_wider(void **state)
{
    (void)state;
    srandom(5);
    for (unsigned shift = 0; shift <= 56; shift++) {
        for (int i = 0; i < 16; i++) {
            struct log_entry *entry =
                refuse(random() % 4 ? OP_WRITE : OP_READ, random() % CPUS, PLAIN_MSR + random() % 2,
                       (random() & 0xffUL) << shift);

            if (random() % 2)
                entry->verdict =
                    (struct verdict){.reason = REASON_BOUND, .bits = 7UL << (shift + random() % 6)};
        }
        AUTO(proposed_free) struct proposed proposed = propose();
        for (unsigned target = 0; target < 2 * CPUS; target++)
            assert_within_what_was_tried(&proposed, target / 2, PLAIN_MSR + target % 2, shift);
        batch_free(&refusals);
    }
}

static void test_a_record_reaches_the_environment_as_text(void **state)
{
    (void)state;
    struct log_entry *entry = refuse(OP_READ, 3, 0x186, 0);
    const struct legend legend = {machine, &(struct plan){0}, 86400 * 1000000000L};

    memcpy(entry->command, "sixteen\nletters!", sizeof(entry->command)); /* no NUL */
    entry->last_ns = 1234000000;
    entry->count = 2;
    entry->pid = 77;
    setenv("TZ", "<+0530>-5:30", true);
    tzset();
    setenv("MSRGATE_VALUE", "stale", true);
    assert_int_equal(batch_send(&refusals, &legend, sink_environment), 0);
    assert_string_equal(getenv("MSRGATE_TIME"), "1970-01-02T05:30:01.234+05:30");
    assert_string_equal(getenv("MSRGATE_VALUE"), "");
    assert_string_equal(getenv("MSRGATE_REASON"), "unlisted");
    const char *message = getenv("MSRGATE_MESSAGE") ?: "";
    assert_contains(message, "54321 sixteen\\x0aletters![77] CPU 3: read of ");
    assert_contains(message, "(2 times)");
}

static void test_a_takeover_is_neither_a_refusal_nor_a_firing(void **state)
{
    (void)state;
    struct log_entry *entry = refuse(OP_WRITE, 3, 0, 0);
    const struct legend legend = {machine, &(struct plan){0}, 0};

    entry->known = 0;
    entry->verdict = (struct verdict){.reason = REASON_TAKEN_OVER, .bits = 1ULL << 33};
    strcpy(entry->command, "solver");
    assert_int_equal(batch_send(&refusals, &legend, sink_environment), 0);
    assert_string_equal(getenv("MSRGATE_TYPE"), "takeover");
    assert_string_equal(getenv("MSRGATE_REASON"), "taken-over");
    assert_string_equal(getenv("MSRGATE_HOLDER"), "perf");
    assert_string_equal(getenv("MSRGATE_MESSAGE"),
                        "54321 CPU 3: perf took or rewrote their counter "
                        "fixed1, while solver[0] was running");
    AUTO(proposed_free) struct proposed proposed = propose();
    assert_null(strstr(proposed.text, "# Left out"));
    assert_int_equal(proposed.plan.rule_count, 0);
}

static void test_bad_usage_exits_2(void **state)
{
    (void)state;
    static const char *const mistakes[] = {
        "log --suggest --follow",
        "log --suggest --json",
        "log --journal",
        "log --follow --journal --json",
        "log --user no-such-user",
        "log extra",
        "monitor",
        "monitor lis",
        "monitor list extra",
        "monitor enable",
        "monitor disable a b",
        "monitor wait",
        "monitor wait a --json -- true",
        "unlock",
        "unlock no-such-user",
    };

    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct run run = run_msrgate(mistakes[i]);

        assert_int_equal(run.status, 2);
        assert_contains(run.err, "msrgate");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_empty_log_suggests_an_empty_policy),
        cmocka_unit_test_teardown(test_a_refused_field_gets_the_bounds_that_were_tried, forget),
        cmocka_unit_test_teardown(test_what_is_dangerous_or_beyond_rules_is_named_once, forget),
        cmocka_unit_test_teardown(test_random_refusals_are_allowed_and_nothing_wider, forget),
        cmocka_unit_test_teardown(test_a_record_reaches_the_environment_as_text, forget),
        cmocka_unit_test_teardown(test_a_takeover_is_neither_a_refusal_nor_a_firing, forget),
        cmocka_unit_test(test_bad_usage_exits_2),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
