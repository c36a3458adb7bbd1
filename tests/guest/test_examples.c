/* The policies of policy/examples, as they are shipped. */
#include "scenario.h"

#define COUNTING 0x4100c0

/* QEMU's CPUID has no counters, so the model is named. */
static void use_example(const char *name)
{
    static bool loaded;

    assert_shell("msrgate %s --policy /src/policy/examples/%s.yaml >/dev/null",
                 loaded ? "apply" : "load --cpu GenuineIntel-6-55", name);
    loaded = true;
}

static void test_the_site_policy_grants_counting_and_little_else(void **state)
{
    use_example("site");
    perform(new_user(), {PWRITE, 0x186, COUNTING}, {PWRITE, 0x186, 0}, {PREAD, 0x10},
            {PWRITE, 0x1b0, 4}, {PWRITE, 0x1b0, 3, EACCES}, {PWRITE, 0x10, 0, EACCES},
            {PREAD, 0x611, 0, EACCES});
}

static void test_probing_kernel_addresses_locks_a_user_out(void **state)
{
    static const uint32_t addresses[] = {0xc0000082, 0xc0000102, 0x176};
    uid_t user = 0;

    use_example("probing");
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        perform(user = new_user(), {PREAD, 0x9000, 0, EACCES, .times = 5},
                {PREAD, addresses[i], 0, EACCES, .times = 2}, {PREAD, 0xc1},
                {PREAD, addresses[i], 0, EACCES}, {PREAD, 0xc1, 0, EACCES});
    assert_shell("msrgate unlock %u", user);
    perform(user, {PREAD, 0xc1});
}

static void test_lowering_the_power_limit_tells_the_administrator(void **state)
{
    use_example("power-lowered");
    struct listener waiter =
        listen_with("monitor wait power-lowered -- sh -c 'echo \"$MSRGATE_MESSAGE\"'");
    perform(CAROL, {PWRITE, 0x610, 0x8000 | 1024}, {PWRITE, 0x610, 0x8000 | 399, EACCES},
            {PWRITE, 0x610, 0x8000 | 1023});

    const char *message = next_line(&waiter);
    assert_mentions(message, "carol");
    assert_mentions(message, "write of 0x83ff to MSR_PKG_POWER_LIMIT");
    assert_int_equal(listener_status(&waiter), 0);
}

static void test_a_counter_that_is_started_and_reprogrammed_is_noticed(void **state)
{
    uid_t steady = new_user(), restless = new_user();

    use_example("reprogrammed");
    perform(steady, {PWRITE, 0x186, 0xc0}, {PWRITE, 0x186, COUNTING},
            {PWRITE, 0x186, COUNTING, .cpu = 1}, {PWRITE, 0x186, 0}, {PWRITE, 0x186, 0, .cpu = 1});
    perform(restless, {PWRITE, 0x186, COUNTING}, {PWRITE, 0x186, 0x41003c}, {PWRITE, 0x186, 0});
    assert_null(element_with(log_of(steady), "monitor", "counter-reprogrammed"));
    assert_fields(element_with(log_of(restless), "monitor", "counter-reprogrammed"),
                  "{'value': '0x41003c', 'count': 1}");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_site_policy_grants_counting_and_little_else),
        cmocka_unit_test(test_probing_kernel_addresses_locks_a_user_out),
        cmocka_unit_test(test_lowering_the_power_limit_tells_the_administrator),
        cmocka_unit_test(test_a_counter_that_is_started_and_reprogrammed_is_noticed),
    };

    return run_guest_tests(argc, argv, tests);
}
