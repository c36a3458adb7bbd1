/* No command depends on the standard descriptors, umask or signal settings that it inherits. */
#include "fixture.h"

#include "gate/gate.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ALL_CLOSED " <&- >&- 2>&-"
#define LOAD "msrgate load --cpu GenuineIntel-6-55"
#define GRANT "msrgate grant job --user carol --profile monitor --cpus 0"

static int start_unloaded(void **state)
{
    assert_shell("mkdir -p /etc/msrgate && msrgate unload");
    write_file(POLICY_PATH, standard_policy);
    return 0;
}

/* Runs a command with every signal blocked, and with SIGCHLD and SIGPIPE ignored. */
static int with_odd_signals(const char *command)
{
    return shell("env --block-signal --ignore-signal=CHLD,PIPE %s", command);
}

static void assert_job_is_served(void)
{
    reset_registers();
    assert_shell(AS(carol) "rdmsr 0xe7 >/dev/null");
    assert_says(127, AS(carol) "rdmsr 0x20f", "Permission denied");
    assert_shell(AS(carol) "msrgate access >/dev/null");
    assert_shell(AS(alice) "msrgate run -- wrmsr 0x204 0x43000");
    assert_int_equal(inspect(0, MASKED), GOOD);
}

static void assert_job_has_ended(void)
{
    assert_says(127, AS(carol) "rdmsr 0xe7", "Permission denied");
}

/* With descriptor 2 closed, the device could take its number, and the table go to register 0. */
static void test_closed_descriptors_stay_apart_from_the_device(void **state)
{
    const char *open_files =
        shell_output("msrgate stat -e aperf -- sh -c 'readlink /proc/$PPID/fd/0; "
                     "readlink /proc/$PPID/fd/2; test ! -e /proc/$$/fd/2' <&- 2>&-");

    assert_string_equal(open_files, "/\n/\n");
}

static void test_commands_work_with_all_three_closed(void **state)
{
    assert_shell(LOAD ALL_CLOSED " && " GRANT ALL_CLOSED " && msrgate apply" ALL_CLOSED);
    assert_job_is_served();
    assert_shell("msrgate revoke job" ALL_CLOSED);
    assert_job_has_ended();
    assert_says(1, "sh -c 'msrgate status >&-'", "cannot write the output");
    assert_shell("msrgate unload" ALL_CLOSED);
    assert_no_gate();
}

/* The lock may have any number, also in a program that has not been through our main. */
static void test_unlocking_releases_descriptor_0(void **state)
{
    pid_t child = fork();

    if (child == 0) {
        struct gate gate = {0};

        close(0);
        if (gate_open(&gate) || gate.lock != 0)
            _exit(1);
        gate_unlock(&gate);
        _exit(fcntl(0, F_GETFD) >= 0);
    }
    finish(child);
}

static void test_no_umask_changes_the_gates_files(void **state)
{
    static const char *const modes =
        "find /run/msrgate ! -path '*/bpf/*' -exec stat -c '%n %a' {} + | sort";

    assert_shell("umask 0 && " LOAD " && " GRANT);
    AUTO_FREE char *lax = xstrdup(shell_output("%s", modes));

    assert_shell("test -z \"$(find /run/msrgate ! -type l -perm -2)\" && msrgate unload");
    assert_shell("umask 777 && " LOAD " && " GRANT);
    assert_string_equal(shell_output("%s", modes), lax);
    assert_job_is_served();
    assert_shell("msrgate revoke job");
}

static void test_commands_work_with_odd_signals(void **state)
{
    assert_int_equal(with_odd_signals(LOAD), 0);
    assert_int_equal(with_odd_signals(GRANT), 0);
    assert_job_is_served();
    assert_int_equal(with_odd_signals("msrgate status | grep -q 'hooks *running'"), 0);
    assert_int_equal(with_odd_signals("msrgate stat -e aperf -- sh -c 'exit 7' 2>/dev/null"), 7);
    assert_int_equal(with_odd_signals("msrgate revoke job"), 0);
    assert_job_has_ended();
}

static void test_a_started_program_inherits_what_the_user_left(void **state)
{
    static const char *const starters[] = {"msrgate run --",
                                           "msrgate stat -o /tmp/table -e aperf --"};
    static const char *const settings[] = {"env",
                                           "env --block-signal=USR1 --ignore-signal=CHLD,PIPE"};
    static const char *const show = "grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status";

    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        AUTO_FREE char *direct = xstrdup(shell_output("umask 027; exec %s %s", settings[i], show));

        for (size_t j = 0; j < COUNT_OF(starters); j++)
            assert_string_equal(
                shell_output("umask 027; exec %s %s %s", settings[i], starters[j], show), direct);
    }
}

/* The policy's warning is the first thing that `apply` writes. */
static void test_a_reader_that_has_left_stops_no_change(void **state)
{
    int ends[2];

    write_file(POLICY_PATH,
               "version: 1\ngrants: [{group: absent, optional: true, profiles: [energy]}]\n");
    assert_fails(pipe(ends), 0);
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
    pid_t child = fork();

    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        _exit(execlp("msrgate", "msrgate", "apply", NULL));
    }
    finish(child);
    close(ends[1]);
    assert_says(127, AS(alice) "rdmsr 0x202", "Permission denied");
}

#define unloaded_test(test) cmocka_unit_test_setup(test, start_unloaded)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        unloaded_test(test_commands_work_with_all_three_closed),
        unloaded_test(test_no_umask_changes_the_gates_files),
        unloaded_test(test_commands_work_with_odd_signals),
        root_test(test_closed_descriptors_stay_apart_from_the_device),
        root_test(test_unlocking_releases_descriptor_0),
        root_test(test_a_started_program_inherits_what_the_user_left),
        root_test(test_a_reader_that_has_left_stops_no_change),
    };

    return run_guest_tests(argc, argv, tests);
}
