/* The files that stand in for msr-safe's allowlist and version devices. The last test unloads. */
#include "harness.h"

#include "util/msr_safe.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#define HEADER "#MSR       Write mask        \n"
#define ALICES "0x00000202 0x0000000000000000\n0x00000203 0x00000000000000FF\n"
#define EVERYBODYS                                                   \
    "0x00000202 0x0000000000000000\n0x00000203 0x00000000FFF00000\n" \
    "0x00000204 0x0000000000000000\n0x00000205 0x0000000000000000\n"
#define SHOW "cat " MSR_SAFE_ALLOWLIST

static int set_up(void **state)
{
    use_policy(
        "version: 1\n"
        "grants:\n"
        "  - {user: alice, registers: [{msr: 0x202}, {msr: 0x203, write: 0xff, unsafe: true}]}\n"
        "  - user: bob\n"
        "    registers:\n"
        "      - {msr: 0x203, write: 0xfff00000, unsafe: true}\n"
        "      - {msr: 0x204, write: 0xff, bounds: [{bits: 0-7, max: 20}], unsafe: true}\n"
        "      - {msr: 0x205, write: 0xff, set: 1, unsafe: true}\n"
        "profiles: {extra: {registers: [{msr: 0x206}]}}\n");
    return 0;
}

static void the_list_is_never_wider_than_some_grant(void **state)
{
    assert_string_equal(shell_output(AS(alice) SHOW), HEADER EVERYBODYS);
    assert_string_equal(shell_output(AS(alice) "cat " MSR_SAFE_WHITELIST), HEADER EVERYBODYS);
    assert_string_equal(shell_output(AS(alice) "cat " MSR_SAFE_VERSION), "1.8.0");
    assert_shell("msrgate grant 7 --user carol --profile extra");
    assert_mentions(shell_output(SHOW), "0x00000206 ");
    assert_shell("msrgate revoke 7");
    assert_string_equal(shell_output(SHOW), HEADER EVERYBODYS);
    use_policy("{version: 1, grants: [{user: alice, registers: [{msr: 0x202}]}]}");
    assert_string_equal(shell_output(SHOW), HEADER "0x00000202 0x0000000000000000\n");
}

static void under_run_it_is_the_callers_own(void **state)
{
    assert_string_equal(
        shell_output(AS(alice) "msrgate run -- sh -c 'cat <%s'", MSR_SAFE_ALLOWLIST),
        HEADER ALICES);
    assert_string_equal(
        shell_output(AS(alice) "msrgate run -- sh -c 'cat <%s'", MSR_SAFE_WHITELIST),
        HEADER ALICES);
    assert_string_equal(
        shell_output(AS(mallory) "msrgate run -- sh -c 'cat <%s'", MSR_SAFE_ALLOWLIST), "");
    assert_string_equal(shell_output("msrgate run -- sh -c 'cat <%s'", MSR_SAFE_ALLOWLIST),
                        HEADER EVERYBODYS);
}

static void write_under_run(void)
{
    enter_run("--");
    assert_fails(open(MSR_SAFE_ALLOWLIST, O_WRONLY), EPERM);
    assert_fails(write(open(MSR_SAFE_ALLOWLIST, O_RDONLY), "0x10 0\n", 7), EPERM);
}

static void writing_fails_even_for_root(void **state)
{
    assert_fails(open(MSR_SAFE_ALLOWLIST, O_WRONLY | O_TRUNC), EPERM);
    assert_fails(open(MSR_SAFE_WHITELIST, O_RDWR), EPERM);
    assert_fails(open(MSR_SAFE_VERSION, O_WRONLY), EPERM);
    run_as(ALICE, write_under_run);
    assert_string_equal(shell_output(SHOW), HEADER EVERYBODYS);
}

static void apply_mends_what_is_missing(void **state)
{
    assert_fails(unlink(MSR_SAFE_WHITELIST), 0);
    assert_mentions(shell_output("msrgate apply --json"), "msr-safe");
    assert_string_equal(shell_output("cat " MSR_SAFE_WHITELIST), HEADER EVERYBODYS);
    assert_mentions(shell_output("msrgate apply --json"), "\"changed\":false");
}

static bool is_device(const char *path)
{
    struct stat node;

    return lstat(path, &node) == 0 && S_ISCHR(node.st_mode);
}

static void the_modules_nodes_stay_and_ours_go(void **state)
{
    assert_shell("unshare -m sh -c 'mount -t tmpfs none /sys/module && "
                 "mkdir /sys/module/msr_safe && msrgate apply'");
    assert_fails(access(MSR_SAFE_ALLOWLIST, F_OK), ENOENT);
    assert_fails(mknod(MSR_SAFE_ALLOWLIST, S_IFCHR | 0644, makedev(1, 3)), 0);
    assert_shell("msrgate apply");
    assert_true(is_device(MSR_SAFE_ALLOWLIST));
    assert_string_equal(
        shell_output(AS(alice) "msrgate run -- sh -c 'cat <%s'", MSR_SAFE_ALLOWLIST), "");
    assert_fails(access(MSR_SAFE_VERSION, F_OK), 0);
    assert_shell("msrgate unload");
    assert_true(is_device(MSR_SAFE_ALLOWLIST));
    assert_fails(unlink(MSR_SAFE_ALLOWLIST), 0);
    assert_string_equal(shell_output("ls /dev/cpu"), "0\n1\n");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_list_is_never_wider_than_some_grant, set_up),
        cmocka_unit_test_setup(under_run_it_is_the_callers_own, set_up),
        cmocka_unit_test_setup(writing_fails_even_for_root, set_up),
        cmocka_unit_test_setup(apply_mends_what_is_missing, set_up),
        cmocka_unit_test_setup(the_modules_nodes_stay_and_ours_go, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}
