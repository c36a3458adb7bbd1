/* Upgrades, and trouble on the machine, while the witness works. */
#include "crowd.h"
#include "witness.h"

#include "gate/gate.h"
#include "util/cleanup.h"
#include "util/msr.h"

#include <bpf/bpf.h>

/* Another build of msrgate, with other code in the kernel too; see mk/test-package.mk. */
#define OTHER_BUILD "/opt/next/msrgate"

#define CARRIED_POLICY                                                            \
    WITNESS_POLICY                                                                \
    "  - {user: carol, profiles: [monitor]}\n"                                    \
    "  - {user: mallory, profiles: [monitor]}\n"                                  \
    "monitors:\n"                                                                 \
    "  - {name: probing, match: {verdict: refused, msr: 0x1234}, threshold: 1,\n" \
    "     action: lockout}\n"
#define AS_JOB "setpriv --reuid 4000 --regid 4000 --clear-groups "

static void expect_lockout(void)
{
    uint64_t value;

    assert_fails(pread_msr(open_msr(0), 0x20e, &value), EACCES);
}

static void expect_busy_counter(void)
{
    int fd = open_msr(0);

    assert_fails(ioctl_msr(fd, 0x186, 0), EBUSY);
    assert_fails(ioctl_msr(fd, 0x187, 0), 0);
}

static void write_after_the_upgrades(void)
{
    int fd = open_msr(0);

    reach_step(1);
    await_step(2);
    uint64_t value = 0x7000;
    assert_written(pwrite_msr(fd, 0x20e, value), 0, 0x20e, value);
}

static void upgrade_with(const char *program)
{
    uint32_t newest = 0;

    while (bpf_prog_get_next_id(newest, &newest) == 0)
        continue;
    AUTO_FREE char *loaded = census_take();
    assert_shell("%s load >/dev/null", program);
    witness_check();
    census_check(loaded);
    uint32_t oldest = 0;
    assert_int_equal(bpf_prog_get_next_id(0, &oldest), 0);
    assert_true(oldest > newest);

    run_as(BOB, expect_lockout);
    run_as(MALLORY, expect_busy_counter);
    assert_shell(AS_JOB "rdmsr -p 1 0x186 >/dev/null");
    assert_says(127, AS_JOB "rdmsr -p 0 0x186", "Permission denied");
}

static void test_upgrades_carry_grants_lockouts_and_owners(void **state)
{
    assert_shell("[ \"$(msrgate --version)\" != \"$(" OTHER_BUILD " --version)\" ]");
    load_policy("--cpu GenuineIntel-6-55", CARRIED_POLICY);
    witness_start(WITNESS_HOLDS);
    assert_shell("msrgate grant job1 --user 4000 --profile monitor --cpus 1 >/dev/null");
    assert_shell(AS(carol) "wrmsr -p 0 0x186 0x4100c0");
    assert_shell(AS(bob) "rdmsr 0x20e >/dev/null");
    assert_int_not_equal(shell(AS(bob) "rdmsr 0x1234 2>/dev/null"), 0);
    pid_t writer = start_as(ALICE, write_after_the_upgrades);
    await_step(1);

    upgrade_with("msrgate");
    upgrade_with(OTHER_BUILD);
    reach_step(2);
    finish(writer);
    assert_shell("msrgate unlock bob && msrgate revoke job1");
    assert_shell(AS(bob) "rdmsr 0x20e >/dev/null");
    witness_stop();
}

static void test_state_of_a_newer_layout_is_refused(void **state)
{
    static const char *const commands[] = {"msrgate load", "msrgate apply",
                                           "msrgate unload --force"};
    AUTO(gate_close) struct gate gate = {0};

    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    AUTO_FREE char *loaded = census_take();
    assert_int_equal(gate_open(&gate), 0);
    gate_unlock(&gate);
    gate.state->layout++;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_says(1, commands[i], "layout");
    gate.state->layout--;
    witness_check();
    census_check(loaded);
    use_policy(WITNESS_POLICY);
    witness_stop();
}

/* As a loader leaves it that dies between two policies. */
static void test_a_void_header_refuses_nothing_and_is_repaired(void **state)
{
    AUTO(gate_close) struct gate gate = {0};

    use_policy(WITNESS_POLICY);
    assert_int_equal(gate_open(&gate), 0);
    gate_unlock(&gate);
    gate.state->header_generation = 0;
    witness_start(WITNESS_HOLDS);
    witness_check();
    assert_shell("msrgate status >/dev/null");
    assert_int_equal(gate.state->header_generation, gate.generation);
    witness_check();
    witness_stop();
}

static void test_a_group_that_no_longer_resolves(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    assert_shell("sed -i s/^perf:/gone:/ /etc/group");
    assert_says(2, "msrgate apply", "policy.yaml:3");
    assert_says(2, "msrgate load", "policy.yaml:3");
    assert_shell("msrgate hotplug && msrgate status >/dev/null");
    witness_check();
    assert_shell("sed -i s/^gone:/perf:/ /etc/group");
    use_policy(WITNESS_POLICY);
    witness_stop();
}

static int make_room(void **state)
{
    return shell("rm -f /run/filler && mount -o remount,size=50%% /run");
}

static void test_a_full_disk(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    write_file(POLICY_PATH, WITNESS_POLICY "  - {user: carol, registers: [{msr: 0x10}]}\n");
    assert_shell("mount -o remount,size=1m /run && ! cat /dev/zero >/run/filler 2>/dev/null");
    assert_says(127, AS(carol) "rdmsr 0x10", "Permission denied");
    assert_says(0, "msrgate load", "No space left");
    witness_check();
    assert_shell(AS(carol) "rdmsr 0x10 >/dev/null");

    /* Shutting users out must not need room. */
    assert_shell("msrgate unload --force >/dev/null 2>&1");
    witness_check_shut_out();
    assert_int_equal(make_room(state), 0);
    assert_shell("msrgate load");
    assert_shell(AS(carol) "rdmsr 0x10 >/dev/null");
    witness_stop();
}

static void fill_the_descriptor_table(void)
{
    int fd, last = -1;
    uint64_t value;

    for (uid_t user = FIRST_STRANGER; (fd = open_as_member(user)) >= 0; user++) {
        for (; fd >= 0; fd = open_as_member(user))
            last = fd;
        assert_int_equal(fd, -ENFILE);
    }
    assert_int_equal(fd, -ENFILE);
    assert_fails(pread_msr(last, 0x20c, &value), EACCES);
    assert_fails(pread_msr(last, 0x20e, &value), 0);
    reach_step(1);
    await_step(2);
}

/* Nobody opens the device meanwhile, which would make room. */
static void fill_the_log(void)
{
    int fds[LOG_ENTRIES / 16];
    uint64_t value;

    for (uid_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = open_as_member(FIRST_STRANGER + i);
    for (uid_t i = 0; i < COUNT_OF(fds); i++) {
        for (uint32_t msr = 0x1000; msr <= 0x1010; msr++)
            assert_fails(pread_msr(fds[i], msr, &value), EACCES);
        assert_fails(pread_msr(fds[i], 0x20e, &value), 0);
    }
}

static void test_full_tables(void **state)
{
    AUTO(gate_close) struct gate gate = {0};

    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    witness_set_mode(WITNESS_KEEPS);
    finish(start_prepared(prepare_to_crowd, fill_the_log));
    witness_check();
    assert_int_equal(gate_open(&gate), 0);
    gate_unlock(&gate);
    assert_true(gate.state->unlogged > 0);

    pid_t crowd = start_prepared(prepare_to_crowd, fill_the_descriptor_table);
    await_step(1);
    use_policy(WITNESS_POLICY);
    witness_check();
    reach_step(2);
    finish(crowd);
    witness_set_mode(WITNESS_HOLDS);
    witness_check();
    witness_stop();
}

static uint64_t driver_address(void)
{
    return strtoull(shell_output("cat /sys/module/msr/sections/.text"), NULL, 16);
}

static void test_the_driver_removed_and_loaded_again(void **state)
{
    use_policy(WITNESS_POLICY);
    witness_start(WITNESS_HOLDS);
    uint64_t address = driver_address();
    assert_says(1, "rmmod msr", "in use");
    witness_check();

    witness_set_mode(WITNESS_RESTS);
    assert_shell("rmmod msr");
    witness_set_mode(WITNESS_REOPENS);
    /* Another module takes the old place, so that what `load` calibrated is wrong. */
    assert_shell("modprobe cpuid && modprobe msr");
    assert_int_not_equal(driver_address(), address);
    witness_check_shut_out();
    assert_shell("chmod 666 /dev/cpu/1/msr");
    witness_set_mode(WITNESS_HOLDS);
    witness_excuse();

    assert_shell("chmod 600 /dev/cpu/1/msr && msrgate hotplug");
    witness_excuse();
    witness_check();
    assert_says(127, AS(mallory) "rdmsr -p 1 0x20e", "Permission denied");
    witness_stop();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_upgrades_carry_grants_lockouts_and_owners, start_unloaded),
        cmocka_unit_test(test_state_of_a_newer_layout_is_refused),
        cmocka_unit_test(test_a_void_header_refuses_nothing_and_is_repaired),
        cmocka_unit_test(test_a_group_that_no_longer_resolves),
        cmocka_unit_test_teardown(test_a_full_disk, make_room),
        cmocka_unit_test(test_the_driver_removed_and_loaded_again),
        cmocka_unit_test(test_full_tables),
    };

    return run_guest_tests(argc, argv, tests);
}
