/* Ordinary acts of root that must not switch the gate off. It needs a guest that counts. */
#include "fixture.h"

static int set_up(void **state)
{
    assert_shell("mkdir -p /etc/msrgate && msrgate unload && modprobe msr");
    write_file(POLICY_PATH, standard_policy);
    return 0;
}

#define FTRACE_SWITCH "/proc/sys/kernel/ftrace_enabled"

/* Linux 7.3 no longer lets anyone turn ftrace off, so this needs an older kernel. */
static void test_ftrace_stays_on_while_the_gate_is_loaded(void **state)
{
    write_file(FTRACE_SWITCH, "0");
    assert_says(1, "msrgate load", "kernel.ftrace_enabled is 0");
    assert_no_gate();
    write_file(FTRACE_SWITCH, "1");
    load_policy("", standard_policy);
    assert_fails(open(FTRACE_SWITCH, O_WRONLY), EBUSY);
    assert_shell("grep -qx 1 " FTRACE_SWITCH);
    assert_shell("echo 0 >/proc/sys/kernel/ftrace_dump_on_oops && echo 0 >/tmp/ftrace_enabled");
    reset_registers();
    run_as(ALICE, expect_confinement);
}

static void test_a_first_load_in_a_private_mount_namespace_is_refused(void **state)
{
    assert_says(1, "unshare -m msrgate load", "private mount namespace");
    assert_no_gate();
    assert_shell("msrgate load && unshare -m msrgate load");
    reset_registers();
    run_as(ALICE, expect_confinement);
}

/* With descriptor 2 closed, the device could take its number, and the table go to register 0. */
static void test_closed_standard_descriptors_stay_apart_from_the_device(void **state)
{
    const char *open_files =
        shell_output("msrgate stat -e aperf -- sh -c 'readlink /proc/$PPID/fd/0; "
                     "readlink /proc/$PPID/fd/2; test ! -e /proc/$$/fd/2' <&- 2>&-");

    assert_string_equal(open_files, "/\n/\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_ftrace_stays_on_while_the_gate_is_loaded, set_up),
        cmocka_unit_test_setup(test_a_first_load_in_a_private_mount_namespace_is_refused, set_up),
        cmocka_unit_test_setup(test_closed_standard_descriptors_stay_apart_from_the_device, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}
