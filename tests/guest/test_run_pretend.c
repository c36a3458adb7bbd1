/* `msrgate run --pretend`. */
#include "under_run.h"

#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/io.h>
#include <sys/syscall.h>

#define RAWIO CAP_TO_MASK(CAP_SYS_RAWIO)
#define SOME (RAWIO | CAP_TO_MASK(CAP_SYS_ADMIN))

int capget(cap_user_header_t header, cap_user_data_t data);

static int set_up(void **state)
{
    use_run_policy();
    plant(0, MASKED, 0);
    return 0;
}

static unsigned long long status_field(const char *path, const char *name, int base)
{
    FILE *status = fopen(path, "r");
    char line[256] = "";

    while (fgets(line, sizeof(line), status) && strncmp(line, name, strlen(name)) != 0)
        continue;
    fclose(status);
    assert_memory_equal(line, name, strlen(name));
    return strtoull(line + strlen(name), NULL, base);
}

static void assert_capabilities(uint32_t expected)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    char by_number[32];

    assert_fails(capget(&header, sets), 0);
    assert_int_equal(sets[0].effective & SOME, expected);
    header.pid = getpid();
    assert_fails(syscall(SYS_capget, &header, sets), 0);
    assert_int_equal(sets[0].effective & sets[0].permitted & SOME, expected);
    header.version = _LINUX_CAPABILITY_VERSION_1;
    sets[1].effective = 0;
    assert_fails(capget(&header, sets), 0);
    assert_true((sets[0].effective & SOME) == expected && sets[1].effective == 0);
    snprintf(by_number, sizeof(by_number), "/proc/%d/status", getpid());
    assert_int_equal(status_field("/proc/self/status", "CapEff:", 16) & SOME, expected);
    assert_int_equal(status_field(by_number, "CapPrm:", 16) & SOME, expected);
    assert_int_equal(status_field(by_number, "Pid:", 10), getpid());
}

static void assert_uid(uid_t expected)
{
    uid_t real, effective, saved;

    assert_true(getuid() == expected && geteuid() == expected);
    assert_true(syscall(SYS_getuid) == expected && syscall(SYS_geteuid) == expected);
    assert_fails(getresuid(&real, &effective, &saved), 0);
    assert_true(real == expected && effective == expected && saved == expected);
    assert_int_equal(status_field("/proc/self/status", "Uid:", 10), expected);
}

static void assert_no_privilege(void)
{
    const int fd = open_msr(0);

    assert_fails(iopl(3), EPERM);
    assert_fails(open("/dev/mem", O_RDONLY), EACCES);
    assert_refused(pwrite_msr(fd, UNLISTED, 0x1000), EACCES, 0, UNLISTED);
    assert_int_equal(lines_said("msrgate: refused to write*no rule lists the register"), 1);
    assert_written(pwrite_msr(fd, MASKED, 0x1000), 0, MASKED, 0x1000);
    assert_mentions(shell_output("msrgate access"), "alice");
}

static void pretend_nothing(void)
{
    enter_run("--");
    assert_capabilities(0);
    assert_uid(ALICE);
}

static void pretend_rawio(void)
{
    enter_run("--pretend=rawio");
    assert_capabilities(RAWIO);
    assert_uid(ALICE);
    assert_no_privilege();
}

static void pretend_root(void)
{
    enter_run("--pretend=root");
    assert_capabilities(SOME);
    assert_uid(0);
    assert_no_privilege();
    assert_string_equal(shell_output("bash -c 'echo $EUID'"), "0\n");
    assert_string_equal(shell_output("msrgate run -- bash -c 'echo $EUID'"), "1000\n");
}

static void without_the_option_a_program_hears_the_truth(void **state)
{
    run_as(ALICE, pretend_nothing);
    assert_says(2, "msrgate run --pretend admin -- true", "rawio or root, not 'admin'");
}

static void rawio_is_only_pretended(void **state)
{
    run_as(ALICE, pretend_rawio);
}

static void root_is_only_pretended(void **state)
{
    run_as(ALICE, pretend_root);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(without_the_option_a_program_hears_the_truth, set_up),
        cmocka_unit_test_setup(rawio_is_only_pretended, set_up),
        cmocka_unit_test_setup(root_is_only_pretended, set_up),
    };

    return run_guest_tests(argc, argv, tests);
}
