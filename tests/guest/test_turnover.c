/* Users come and go, and the gate reclaims what they leave. $TURNOVER_USERS says how many. */
#include "crowd.h"
#include "scenario.h"
#include "witness.h"

#include "bpf/abi.h"

#include <stdlib.h>

enum {
    ALLOWED = 0x20e,
    FORBIDDEN = 0x1234,
    COUNTED = 0x9000,
    UNCOUNTED,
};

#define POLICY                                                                   \
    WITNESS_POLICY                                                               \
    "  - {group: power, profiles: [monitor]}\n"                                  \
    "monitors:\n"                                                                \
    "  - {name: counted, match: {msr: 0x9000}, threshold: 3, action: lockout}\n" \
    "  - {name: probing, match: {msr: 0x1234}, threshold: 1, action: lockout}\n"

#define ROUNDS 5
#define HOLDER 9000

static uid_t users_per_round(void)
{
    const char *users = getenv("TURNOVER_USERS");

    return (users ? (uid_t)strtoul(users, NULL, 10) : 6000) / ROUNDS;
}

static void visit(uid_t user, uint32_t refused)
{
    int fd = open_as_member(user);
    uint64_t value;

    if (fd < 0)
        fail_msg("user %u: errno %d", user, -fd);
    assert_fails(pread_msr(fd, ALLOWED, &value), 0);
    assert_fails(pread_msr(fd, UNCOUNTED, &value), EACCES);
    assert_fails(pread_msr(fd, refused, &value), EACCES);
    close(fd);
}

/* The witness's counts take the start of *shared. */
#define NEXT_USER ((uid_t *)shared + 4096)
#define END_OF_ROUND (NEXT_USER + 1)

static void visit_in_turn(void)
{
    for (uid_t user; (user = __atomic_fetch_add(NEXT_USER, 1, __ATOMIC_RELAXED)) < *END_OF_ROUND;)
        visit(user, COUNTED);
}

/* Two processes, so that opens meet the sweeps of other opens. */
static void let_users_come_and_go(uid_t first, uid_t count)
{
    *NEXT_USER = first;
    *END_OF_ROUND = first + count;
    pid_t other = start_prepared(prepare_to_crowd, visit_in_turn);

    finish(start_prepared(prepare_to_crowd, visit_in_turn));
    finish(other);
}

/* Two matches before the crowd and one after it make the three that lock the user out. */
static void count_across_the_crowd(void)
{
    int fd = open_msr(0);
    uint64_t value;

    assert_fails(pread_msr(fd, COUNTED, &value), EACCES);
    assert_fails(pread_msr(fd, COUNTED, &value), EACCES);
    reach_step(1);
    await_step(2);
    assert_fails(pread_msr(fd, ALLOWED, &value), 0);
    assert_fails(pread_msr(fd, COUNTED, &value), EACCES);
    assert_fails(pread_msr(fd, ALLOWED, &value), EACCES);
}

static long kernel_kib(void)
{
    return strtol(shell_output("awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } "
                               "END { print sum }' /proc/meminfo"),
                  NULL, 10);
}

static void let_all_rounds_pass(void)
{
    long first_kib = 0;

    for (uid_t round = 0; round < ROUNDS; round++) {
        let_users_come_and_go(FIRST_STRANGER + round * users_per_round(), users_per_round());
        const uint64_t users = used_of("users"), entries = used_of("log");
        const long kib = kernel_kib();

        print_message("after %u users: %lu records, %lu log entries, %ld KiB in the kernel\n",
                      (round + 1) * users_per_round(), users, entries, kib);
        first_kib = first_kib ?: kib;
        assert_in_range(users, 1, MAX_USERS / 2);
        assert_in_range(entries, 1, LOG_ENTRIES - 1);
        assert_true(kib < first_kib + 4096);
    }
}

static void assert_next_user_is_served_and_logged(void)
{
    uid_t next = new_user() + 10000000;

    perform(next, {PWRITE, ALLOWED, 0x7000}, {PWRITE, ALLOWED, 1, EACCES});
    assert_length(log_of(next), 1);
    assert_fields(member_at(log_of(next), "/0"), "{'reason': 'bits', 'value': '0x1'}");
}

static void test_departed_users_leave_room_but_keep_lockouts_and_claims(void **state)
{
    uid_t locked_out = new_user() + 10000000, owner = locked_out + 1, rival = locked_out + 2;

    load_policy("--cpu GenuineIntel-6-55", POLICY);
    perform(locked_out, {PREAD, FORBIDDEN, 0, EACCES});
    perform(owner, {IOCTL, 0x186, 0x4100c0});
    pid_t holder = start_member(HOLDER, count_across_the_crowd);
    await_step(1);
    witness_start(WITNESS_REOPENS);
    let_users_come_and_go(FIRST_STRANGER - 1, 1);
    witness_check();
    witness_stop();

    let_all_rounds_pass();
    reach_step(2);
    finish(holder);
    assert_next_user_is_served_and_logged();
    assert_int_equal(number_at(report("status"), "/0/unlogged"), 0);
    assert_int_equal(number_at(report("monitor list"), "/0/monitors/0/matches"),
                     ROUNDS * users_per_round() + 4);

    assert_shell("msrgate load --cpu GenuineIntel-6-55 >/dev/null");
    assert_next_user_is_served_and_logged();
    perform(locked_out, {PREAD, ALLOWED, 0, EACCES});
    perform(rival, {IOCTL, 0x186, 0, EBUSY}, {IOCTL, 0x187, 0});
    assert_int_equal(number_at(report("status"), "/0/lockouts"), 2);
    assert_shell("msrgate unlock %u && msrgate unlock %u", locked_out, HOLDER);
    perform(locked_out, {PREAD, ALLOWED});
}

static void lock_out_until_full(void)
{
    uid_t user = FIRST_STRANGER;
    uint64_t value;
    int fd;

    for (; (fd = open_as_member(user)) >= 0; user++) {
        assert_in_range(user, 0, FIRST_STRANGER + MAX_USERS);
        assert_fails(pread_msr(fd, FORBIDDEN, &value), EACCES);
        close(fd);
    }
    assert_int_equal(fd, -ENFILE);
    /* One record is `load`'s own. */
    assert_int_equal(user - FIRST_STRANGER, MAX_USERS - 1);
    for (uid_t earlier = FIRST_STRANGER; earlier < user; earlier += 100) {
        assert_fails(pread_msr(fd = open_as_member(earlier), ALLOWED, &value), EACCES);
        close(fd);
    }
}

/* Leaves the table full, and so comes last. */
static void test_lockouts_stay_even_in_a_full_table(void **state)
{
    use_policy(POLICY);
    finish(start_prepared(prepare_to_crowd, lock_out_until_full));
    assert_int_equal(used_of("users"), MAX_USERS);
    assert_shell("msrgate doctor | grep -q 'table of users is crowded (4096 of 4096)'");
    assert_shell("msrgate unlock %u", FIRST_STRANGER);
    assert_next_user_is_served_and_logged();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_departed_users_leave_room_but_keep_lockouts_and_claims),
        cmocka_unit_test(test_lockouts_stay_even_in_a_full_table),
    };

    return run_guest_tests(argc, argv, tests);
}
