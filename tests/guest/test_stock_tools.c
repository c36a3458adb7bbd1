/* Debian's rdmsr and wrmsr, unchanged, in a member's hands. */
#include "fixture.h"

#include <spawn.h>
#include <stdio.h>

static void write_200_times(void)
{
    for (uint64_t round = 1; round <= 200; round++) {
        char value[32];
        char *arguments[] = {"wrmsr", "0x204", value, NULL};
        pid_t tool;

        snprintf(value, sizeof(value), "%#lx", round << 12);
        assert_int_equal(posix_spawn(&tool, "/bin/wrmsr", NULL, NULL, arguments, environ), 0);
        finish(tool);
        assert_int_equal(inspect(0, MASKED), round << 12);
    }
}

static void loop_ps(void)
{
    assert_shell("while ps axeu >/dev/null; do echo >>/tmp/ps-runs; done");
}

/* ps holds references to the writer's memory, and reads it. */
static void test_wrmsr_passes_200_of_200_while_ps_loops(void **state)
{
    start_as(ALICE, loop_ps);
    run_as(ALICE, write_200_times);
    assert_shell("test $(wc -l </tmp/ps-runs) -ge 3");
}

static void test_all_cpus_at_once(void)
{
    assert_shell("wrmsr -a 0x204 0x43000");
    assert_shell("wrmsr -a 0x204 0x43001 2>&1 | grep -q 'Permission denied'");
    assert_string_equal(shell_output("rdmsr -a 0x204"), "43000\n43000\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_wrmsr_passes_200_of_200_while_ps_loops),
        alice_test(test_all_cpus_at_once),
    };

    return run_guest_tests(argc, argv, tests);
}
