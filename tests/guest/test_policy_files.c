/* Only files that root alone could have written or put in place are enforced. */
#include "tests/guest/harness.h"

#include <string.h>

#define GRANT "version: 1\ngrants:\n- group: perf\n  "
#define OLD_REGISTER "0x10"
#define NEW_REGISTER "0xfe"

/* Each case starts in a fresh /srv/site, with p.yaml and the list that it names. */
static void prepare(const char *change)
{
    assert_shell("umask 022; rm -rf /srv/site /tmp/p.yaml /tmp/list; mkdir -p /srv/site/open && "
                 "cd /srv/site && chmod 1777 /tmp && chmod 777 open && "
                 "echo '" GRANT "allowlist: list' >p.yaml && echo '" NEW_REGISTER " 0' >list && %s",
                 change);
}

static void read_as_member(const char *allowed, const char *refused)
{
    assert_shell(AS(alice) "sh -c 'rdmsr %s >/dev/null && rdmsr %s 2>&1 | grep -q denied'", allowed,
                 refused);
}

static void files_that_others_control_are_refused(void **state)
{
    static const char *const cases[][3] = {
        {"chown 1000 p.yaml", "p.yaml", "p.yaml is owned by uid 1000"},
        {"chmod g+w p.yaml", "p.yaml", "p.yaml is writable by others"},
        {"chmod o+w,+t p.yaml", "p.yaml", "p.yaml is writable by others"},
        {"chown 1000 list", "p.yaml", "list is owned by uid 1000"},
        {"chmod o+w list", "p.yaml", "list is writable by others"},
        {"chown 1000 .", "p.yaml", "/srv/site is owned by uid 1000"},
        {"cp p.yaml list open", "/srv/site/open/p.yaml", "/srv/site/open is writable by others"},
        {"mv p.yaml open; ln -s open/p.yaml .", "p.yaml", "/srv/site/open is writable by others"},
        {"mv list open; ln -s $PWD/open/list .", "p.yaml", "/srv/site/open is writable by others"},
        {"ln -s /srv/site open/up", "open/up/p.yaml", "/srv/site/open is writable by others"},
        {"ln -s $PWD/p.yaml /tmp; chown -h 1000 /tmp/p.yaml", "/tmp/p.yaml", "owned by uid 1000"},
        {"mkfifo fifo", "fifo", "not a regular file"},
        {"rm list; mkfifo list", "p.yaml", "not a regular file"},
        {"ln -s loop loop", "loop", "Too many levels of symbolic links"},
    };

    (void)state;
    use_policy(GRANT "registers: [{msr: " OLD_REGISTER "}]\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        prepare(cases[i][0]);

        const char *said = shell_output(
            "cd /srv/site; msrgate apply --policy %s 2>&1; echo status $?", cases[i][1]);

        if (!strstr(said, cases[i][2]) || !strstr(said, "status 2"))
            fail_msg("after `%s`: %s", cases[i][0], said);
    }
    read_as_member(OLD_REGISTER, NEW_REGISTER);
}

static void files_of_root_alone_are_applied(void **state)
{
    static const char *const cases[][2] = {
        {"true", "p.yaml"},
        {"cp p.yaml list /tmp", "/tmp/p.yaml"},
        {"mkdir real; mv p.yaml real; ln -s real/p.yaml .", "..//site/./p.yaml"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_policy(GRANT "registers: [{msr: " OLD_REGISTER "}]\n");
        prepare(cases[i][0]);
        assert_shell("cd /srv/site; msrgate apply --policy %s", cases[i][1]);
        read_as_member(NEW_REGISTER, OLD_REGISTER);
    }
}

/* Root's `explain` looks at the register, and then says what the kernel does. */
static void explain_agrees_with_the_gate_on_kept_bits(void **state)
{
    (void)state;
    plant(0, 0x20e, 0x5000);
    use_policy(GRANT "registers: [{msr: 0x20e, write: 0xff, others: keep, unsafe: true}]\n");
    assert_shell("msrgate explain --user alice write 0x20e 0x5001 | grep ^allowed");
    assert_shell("msrgate explain --user alice write 0x20e 0x4001 | grep ^refused");
    assert_shell(AS(alice) "msrgate explain --user alice write 0x20e 0x5001 | grep ^conditional");
    assert_shell(AS(alice) "wrmsr 0x20e 0x5001");
    assert_shell(AS(alice) "wrmsr 0x20e 0x4001 2>&1 | grep -q denied");
    assert_int_equal(inspect(0, 0x20e), 0x5001);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_others_control_are_refused),
        cmocka_unit_test(files_of_root_alone_are_applied),
        cmocka_unit_test(explain_agrees_with_the_gate_on_kept_bits),
    };

    return run_guest_tests(argc, argv, tests);
}
