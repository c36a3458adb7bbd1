/* The largest policy that is promised: 64 grants of 4,096 rules, for 1,024 CPUs. */
#include "fixture.h"

#include <stdio.h>

enum {
    GRANTS = 64,
    RULES = 4096,
    FIRST_UID = 5000
};

/* Spread over all 32 bits, and different for each grant. QEMU reads unknown registers as zero. */
static uint32_t register_of(unsigned grant, unsigned rule)
{
    return rule << 20 | 0x80000 | grant << 1;
}

static void write_large_policy(void)
{
    FILE *policy = fopen(POLICY_PATH, "w");

    fputs("version: 1\ngrants:\n", policy);
    for (unsigned grant = 0; grant < GRANTS; grant++) {
        char path[64];

        snprintf(path, sizeof(path), "/etc/msrgate/%u.allowlist", grant);
        fprintf(policy, "  - {user: %u, cpus: 0-1023, unsafe: true, allowlist: %u.allowlist}\n",
                FIRST_UID + grant, grant);
        FILE *list = fopen(path, "w");
        for (unsigned rule = 0; rule < RULES; rule++)
            fprintf(list, "0x%x 0x0\n", register_of(grant, rule));
        assert_int_equal(fclose(list), 0);
    }
    assert_int_equal(fclose(policy), 0);
}

static void read_own_registers(void)
{
    unsigned grant = getuid() - FIRST_UID;
    int fd = open_msr(0);

    pin_to_cpu(0);
    for (unsigned rule = 0; rule < RULES; rule++) {
        read_allowed(fd, register_of(grant, rule));
        assert_read_refused(fd, register_of((grant + 1) % GRANTS, rule), EACCES);
    }
}

static void test_the_largest_policy_is_served_and_then_freed(void **state)
{
    uint64_t small = bpf_array_bytes();

    write_large_policy();
    assert_shell("msrgate apply");
    assert_in_range(bpf_array_bytes() - small, GRANTS * RULES * 8, GRANTS * RULES * 160);
    run_as(FIRST_UID, read_own_registers);
    run_as(FIRST_UID + GRANTS - 1, read_own_registers);

    use_policy("%s", standard_policy);
    for (double end = seconds_now() + 20; bpf_array_bytes() > 2 * small && seconds_now() < end;)
        usleep(10000);
    assert_true(bpf_array_bytes() <= 2 * small);
    run_as(ALICE, expect_confinement);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        root_test(test_the_largest_policy_is_served_and_then_freed),
    };

    return run_guest_tests(argc, argv, tests);
}
