/* The loader is killed, or a call of its fails, at the steps that matter most. Running it again
 * must end as if nothing had happened, and no forbidden access may pass in between. */
#include "stepper.h"
#include "witness.h"

#include "util/cleanup.h"
#include "util/msr.h"

#include <string.h>
#include <sys/wait.h>

#define OLD_POLICY WITNESS_POLICY "  - {user: carol, registers: [{msr: 0x10}, {msr: 0xfe}]}\n"
#define NEW_POLICY                                                 \
    WITNESS_POLICY "  - {user: carol, registers: [{msr: 0x8b}]}\n" \
                   "  - {user: mallory, registers: [{msr: 0x10}]}\n"
#define APPLY_NEW "apply --policy /etc/msrgate/new.yaml"

#define FOR_EACH_CHOSEN_STEP(step, steps, names)              \
    for (size_t(step) = 0; (step) < (steps)->count; (step)++) \
        if (step_is_chosen(steps, step, names) && announce(steps, step))

static bool announce(const struct steps *steps, size_t step)
{
    print_message("step %zu of %zu: %s\n", step + 1, steps->count, steps->names[step]);
    return true;
}

static struct steps record_success(const char *command)
{
    struct steps steps = steps_record(command);

    if (steps.status)
        fail_msg("%s failed: %s", command, shell_output("cat " STEPPER_OUTPUT));
    assert_true(steps.count > 1);
    return steps;
}

static void unload_while_the_witness_rests(void)
{
    witness_set_mode(WITNESS_RESTS);
    assert_shell("msrgate unload");
    witness_set_mode(WITNESS_HOLDS);
}

static void test_load_killed(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    AUTO_FREE char *loaded = census_take();
    unload_while_the_witness_rests();
    struct steps steps = record_success("load");

    FOR_EACH_CHOSEN_STEP (step, &steps, "exchange, update a map, set permissions") {
        unload_while_the_witness_rests();
        assert_true(steps_kill_at("load", step));
        assert_shell("msrgate load >/dev/null");
        witness_excuse();
        witness_check();
        census_check(loaded);
    }
    witness_stop();
}

static void test_upgrade_killed(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    AUTO_FREE char *loaded = census_take();
    struct steps steps = record_success("load");

    FOR_EACH_CHOSEN_STEP (step, &steps, "pin, update a map, unlink") {
        assert_true(steps_kill_at("load", step));
        witness_check();
        assert_shell("msrgate load >/dev/null");
        witness_check();
        census_check(loaded);
    }
    witness_stop();
}

static void expect_one_whole_policy(void)
{
    AUTO_CLOSE int fd = open_msr(0);
    uint64_t value;
    bool is_new = pread_msr(fd, 0x8b, &value) == 0;

    assert_fails(pread_msr(fd, 0x10, &value), is_new ? EACCES : 0);
    assert_fails(pread_msr(fd, 0xfe, &value), is_new ? EACCES : 0);
    *((bool *)shared + SHARED_SIZE - 1) = is_new;
}

static bool new_policy_is_in_force(void)
{
    run_as(CAROL, expect_one_whole_policy);
    return *((bool *)shared + SHARED_SIZE - 1);
}

/* Returns the census under the new policy. */
static char *rehearse_apply(struct steps *steps)
{
    use_policy(OLD_POLICY);
    write_file("/etc/msrgate/new.yaml", NEW_POLICY);
    witness_start(WITNESS_HOLDS);
    *steps = record_success(APPLY_NEW);
    return census_take();
}

static void finish_apply(const char *applied)
{
    witness_check();
    assert_shell("msrgate " APPLY_NEW " >/dev/null");
    assert_true(new_policy_is_in_force());
    assert_shell(AS(mallory) "rdmsr 0x10 >/dev/null");
    census_check(applied);
}

static void test_apply_killed(void **state)
{
    struct steps steps;
    AUTO_FREE char *applied = rehearse_apply(&steps);

    FOR_EACH_CHOSEN_STEP (step, &steps, NULL) {
        use_policy(OLD_POLICY);
        assert_true(steps_kill_at(APPLY_NEW, step));
        assert_shell(new_policy_is_in_force() ? "msrgate status | grep -q new.yaml"
                                              : "msrgate status | grep -q policy.yaml");
        finish_apply(applied);
    }
    witness_stop();
}

static void test_apply_without_memory_for_maps(void **state)
{
    struct steps steps;
    AUTO_FREE char *applied = rehearse_apply(&steps);

    use_policy(OLD_POLICY);
    for (size_t step = 0; step < steps.count; step++) {
        if (!strstr(steps.names[step], "a map"))
            continue;
        announce(&steps, step);
        assert_int_equal(steps_fail_at(APPLY_NEW, step, ENOMEM), W_EXITCODE(1, 0));
        assert_shell("grep -q 'Cannot allocate memory' " STEPPER_OUTPUT);
        assert_false(new_policy_is_in_force());
    }
    finish_apply(applied);
    witness_stop();
}

static size_t last_step(const struct steps *steps, const char *name)
{
    size_t step = steps->count;

    do
        assert_true(step-- > 0);
    while (strcmp(steps->names[step], name) != 0);
    return step;
}

static void test_load_without_memory_undoes_itself(void **state)
{
    static const char *const failing[] = {"create a map", "pin"};

    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    AUTO_FREE char *loaded = census_take();
    struct steps steps = record_success("load");
    for (size_t i = 0; i < COUNT_OF(failing); i++) {
        assert_int_equal(steps_fail_at("load", last_step(&steps, failing[i]), ENOMEM),
                         W_EXITCODE(1, 0));
        witness_check();
        census_check(loaded);
    }

    unload_while_the_witness_rests();
    AUTO_FREE char *unloaded = census_take();
    steps = record_success("load");
    unload_while_the_witness_rests();
    for (size_t i = 0; i < COUNT_OF(failing); i++) {
        assert_int_equal(steps_fail_at("load", last_step(&steps, failing[i]), ENOMEM),
                         W_EXITCODE(1, 0));
        witness_check_shut_out();
        census_check(unloaded);
    }
    witness_stop();
}

static void test_unload_killed(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_RESTS);
    struct steps steps = record_success("unload");
    AUTO_FREE char *unloaded = census_take();

    FOR_EACH_CHOSEN_STEP (step, &steps, "set permissions, rename, unmount") {
        use_policy(WITNESS_POLICY);
        witness_set_mode(WITNESS_REOPENS);
        witness_set_mode(WITNESS_RESTS);
        assert_true(steps_kill_at("unload", step));
        /* Whatever it can open now, it keeps through the second run. */
        witness_set_mode(WITNESS_HOLDS);
        shell("msrgate unload >/dev/null 2>&1");
        witness_excuse();
        witness_set_mode(WITNESS_RESTS);
        assert_shell("msrgate unload >/dev/null");
        census_check(unloaded);
    }
    witness_stop();
}

static void test_forced_unload_killed(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    struct steps steps = record_success("unload --force");
    AUTO_FREE char *closed = census_take();

    FOR_EACH_CHOSEN_STEP (step, &steps, "update a map, set permissions") {
        assert_shell("msrgate load >/dev/null");
        witness_excuse();
        witness_check();
        assert_true(steps_kill_at("unload --force", step));
        assert_shell("msrgate unload --force >/dev/null 2>&1");
        witness_check_shut_out();
        census_check(closed);
    }
    witness_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_load_killed, start_unloaded),
        cmocka_unit_test(test_upgrade_killed),
        cmocka_unit_test(test_apply_killed),
        cmocka_unit_test(test_apply_without_memory_for_maps),
        cmocka_unit_test(test_load_without_memory_undoes_itself),
        cmocka_unit_test(test_unload_killed),
        cmocka_unit_test(test_forced_unload_killed),
    };

    return run_guest_tests(argc, argv, tests);
}
