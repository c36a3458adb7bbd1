/* What a plan remembers of its grants, through each change and through its files. */
#include "compile/derive.h"
#include "compile/kept.h"
#include "gate/layout2.h"
#include "gate/plan_file.h"
#include "tests/unit/fake_computer.h"
#include "tests/unit/plans.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>

#define SKYLAKE "GenuineIntel-6-55"
#define KEPT 0x20e
#define MONITORS "monitors: [{name: a, threshold: 2}, {name: b, after: a}]\n"
#define POLICY                                                         \
    "version: 1\nwatchdog: pause\nexempt: [9]\ngrants:\n"              \
    "- {group: root, cpus: 1-2, reserve: true, profiles: [monitor]}\n" \
    "- {user: 8, registers: [{msr: 0x20e, write: 0xff, others: keep, unsafe: true}]}\n" MONITORS

static struct plan compiled(const char *policy)
{
    assert_int_equal(resolve_text(SKYLAKE, RESOLVE_TO_ENFORCE, policy), 0);
    struct plan plan = resolved.plan;

    resolved.plan = (struct plan){0};
    return plan;
}

/* POLICY and the job "j", as they would be in force in generation 1. */
static struct plan in_force(void)
{
    const struct plan_grant job = {.cpus = {{1}}, .id = 5, .job = "j", .reserve = true};
    const struct plan_kept reading = {0x1100, KEPT, 0};
    AUTO(plan_free) struct plan plan = compiled(POLICY);

    add_rules(&plan, &job, &(struct plan_rule){.msr = 0x10}, 1);
    return plan_completed(&plan, 1, &reading, 1);
}

static void assert_same_plan(const struct plan *a, const struct plan *b)
{
#define COMPARE_ARRAY(array, count)       \
    assert_int_equal(a->count, b->count); \
    assert_memory_equal(a->array, b->array, a->count * sizeof(*a->array));
    PLAN_ARRAYS(COMPARE_ARRAY)
    assert_int_equal(a->pause_watchdog, b->pause_watchdog);
    assert_string_equal(a->cpu_id, b->cpu_id);
    assert_string_equal(a->source, b->source);
}

static void assert_first_grant(const struct plan *plan)
{
    const struct plan_grant *grant = grant_of(plan, &plan->bindings[0]);

    assert_int_equal(grant->kind, SUBJECT_GROUP);
    assert_int_equal(grant->id, 0);
    assert_string_equal(plan->text + grant->name, "root");
    assert_string_equal(plan->text + grant->file, "p");
    assert_int_equal(grant->line, 5);
    assert_int_equal(grant->cpus.words[0], 0x6);
    assert_true(grant->reserve && plan->pause_watchdog && plan_exempts(plan, 9));
    assert_string_equal(plan->text + plan->rules[0].origin, "profile monitor");
}

static void a_jobs_end_leaves_the_other_grants_whole(void **state)
{
    AUTO(plan_free) struct plan old = in_force();
    AUTO(plan_free) struct plan twin = in_force();
    AUTO(plan_free) struct plan next = {0};

    (void)state;
    assert_first_grant(&old);
    assert_int_equal(plan_without_job(&old, "j", &next), 0);
    assert_first_grant(&next);
    assert_int_equal(next.grant_count, 2);
    assert_int_equal(next.rule_count, old.rule_count - 1);
    assert_int_equal(next.kept[0].value, 0x1100);
    assert_memory_equal(next.monitors, old.monitors, 2 * sizeof(*old.monitors));
    assert_same_plan(&old, &twin);
}

static void a_new_policy_keeps_jobs_and_unchanged_monitors(void **state)
{
    const struct monitor_bank bank = {.units[0].disabled = 1};
    AUTO(plan_free) struct plan stored = in_force();
    AUTO(plan_free) struct plan old = plan_with_switches(&stored, &bank);
    AUTO(plan_free)
    struct plan fresh = compiled("version: 1\nmonitors: [{name: b}, {name: a, threshold: 2}]\n");
    AUTO(plan_free) struct plan merged = {0};

    (void)state;
    add_rules(&old, &(struct plan_grant){.id = SELF_TEST_UID, .job = "(self-test)"}, NULL, 0);
    assert_int_equal(plan_replacing(&old, &fresh, &merged), 0);
    AUTO(plan_free) struct plan next = plan_completed(&merged, 2, NULL, 0);

    assert_int_equal(next.grant_count, 1);
    assert_string_equal(grant_of(&next, &next.bindings[0])->job, "j");
    assert_true(next.grants[0].reserve && plan_find_rule(&next, &next.bindings[0], 0x10));
    assert_false(next.pause_watchdog || next.exempt_count || next.kept_count);
    assert_int_equal(next.monitors[1].unit.id, old.monitors[0].unit.id);
    assert_true(next.monitors[1].unit.disabled);
    assert_true(next.monitors[0].unit.id > old.monitors[1].unit.id);
    assert_int_not_equal(next.monitors[0].unit.tally, next.monitors[1].unit.tally);
}

static void only_kept_values_that_are_lacking_are_read(void **state)
{
    const struct cpuset online = {{0x3}}, replugged = {{0x1}};
    AUTO(plan_free) struct plan old = in_force();
    AUTO(plan_free) struct plan forgetful = plan_without_kept(&old, &replugged);
    size_t count;
    AUTO_FREE struct plan_kept *lacking = kept_values_lacking(&old, &online, &count);

    (void)state;
    assert_int_equal(count, 1);
    assert_true(lacking->msr == KEPT && lacking->cpu == 1);
    free(kept_values_lacking(&forgetful, &online, &count));
    assert_int_equal(count, 2);
}

static void a_closed_plan_has_only_its_exemptions(void **state)
{
    AUTO(plan_free) struct plan old = in_force();
    AUTO(plan_free) struct plan closed = plan_closed(&old);

    (void)state;
    assert_true(plan_exempts(&closed, 9));
    assert_false(closed.grant_count || closed.binding_count || closed.rule_count);
    assert_false(closed.monitor_count || closed.pause_watchdog || closed.source[0]);
}

static void write_envelope(const char *path, const struct plan *plan, const char *inner,
                           size_t size)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "w");

    assert_non_null(stream);
    fwrite("msrgate\0\2\0\0", 12, 1, stream);
    layout2_write_envelope(stream, plan, inner, size);
}

/* Takes the file apart from its end, in steps that are no multiple of any element's size. */
static void assert_no_shorter_file_opens(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY);
    struct plan unused;

    capture_start();
    for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size -= 101) {
        assert_int_equal(ftruncate(fd, size), 0);
        assert_int_equal(plan_load(path, &unused), -EINVAL);
    }
    capture_end();
}

static void a_file_and_its_envelope_hold_the_whole_plan(void **state)
{
    char path[] = "/tmp/msrgate-plan-XXXXXX";
    AUTO(plan_free) struct plan plan = in_force();
    AUTO(plan_free) struct plan plain = {0};
    AUTO(plan_free) struct plan unwrapped = {0};
    AUTO_FREE char *content = NULL;
    size_t size;

    (void)state;
    close(mkstemp(path));
    save_plan(&plan, path);
    assert_int_equal(plan_load(path, &plain), 0);
    assert_same_plan(&plain, &plan);
    AUTO_CLOSE int fd = open(path, O_RDONLY);
    assert_int_equal(file_read_all(fd, 1 << 20, &content, &size), 0);
    assert_no_shorter_file_opens(path);

    write_envelope(path, &plan, content, size);
    assert_int_equal(plan_load(path, &unwrapped), 0);
    assert_same_plan(&unwrapped, &plan);
    assert_no_shorter_file_opens(path);
    unlink(path);
}

/* test_upgrade reads files that the old release really wrote. */
static void the_bindings_of_layout_2_become_grants(void **state)
{
    char path[] = "/tmp/msrgate-plan-XXXXXX";
    AUTO(plan_free) struct plan plan = in_force();
    AUTO(plan_free) struct plan converted = {0};

    (void)state;
    close(mkstemp(path));
    write_envelope(path, &plan, plan.text, plan.text_size);
    assert_int_equal(plan_load(path, &converted), 0);
    unlink(path);
    assert_int_equal(converted.grant_count, 3);
    assert_int_equal(converted.binding_count, plan.binding_count);
    assert_memory_equal(converted.bindings, plan.bindings,
                        plan.binding_count * sizeof(*plan.bindings));
    assert_string_equal(converted.text + converted.grants[0].file, "p");
    assert_int_equal(converted.grants[1].line, 6);
    assert_string_equal(converted.grants[2].job, "j");
    assert_string_equal(converted.text + converted.grants[2].file, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_jobs_end_leaves_the_other_grants_whole),
        cmocka_unit_test(a_new_policy_keeps_jobs_and_unchanged_monitors),
        cmocka_unit_test(only_kept_values_that_are_lacking_are_read),
        cmocka_unit_test(a_closed_plan_has_only_its_exemptions),
        cmocka_unit_test(a_file_and_its_envelope_hold_the_whole_plan),
        cmocka_unit_test(the_bindings_of_layout_2_become_grants),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
