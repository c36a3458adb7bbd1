/* The maps that the loader makes only when a policy or a job needs them. */
#include "cgroups.h"
#include "fixture.h"
#include "opener.h"
#include "scenario.h"
#include "witness.h"

#include "bpf/state.h"
#include "util/cleanup.h"

#include <bpf/bpf.h>

#define PINS "/run/msrgate/bpf/current/"
#define POLICY GRANT_PERF "  - {msr: 0x202, write: 0xff, unsafe: true}\n"
#define MONITOR "monitors: [{name: trap, match: {msr: 0x20f}, threshold: 3, action: lockout}]\n"
#define SCRATCH 0x202
#define FIRST_ABSENT_USER 700000

/* The id of the map in the slot, or 0. */
static uint32_t map_in(const char *name)
{
    AUTO_FREE char *path = xasprintf(PINS "%s_slot", name);
    AUTO_CLOSE int slot = bpf_obj_get(path);
    uint32_t id = 0;

    assert_true(slot >= 0);
    bpf_map_lookup_elem(slot, &(uint32_t){0}, &id);
    return id;
}

/* One `load` and one upgrade serve all three maps, since each takes seconds. */
static void test_each_map_comes_with_its_first_use_and_is_handed_on(void **state)
{
    start_unloaded(NULL);
    mount_cgroups();
    use_policy(POLICY);
    AUTO_CLOSE int older = open_msr_as(ALICE, 0);

    assert_read_refused(older, UNLISTED, EACCES);
    assert_false(map_in("tallies") || map_in("audit") || map_in("jobs"));

    use_policy(POLICY MONITOR);
    assert_true(map_in("tallies") && !map_in("audit"));
    use_policy(POLICY MONITOR "audit: writes\n");
    assert_true(map_in("audit") && !map_in("jobs"));
    assert_shell("msrgate grant job7 --user carol --cgroup /jobs/7 --profile energy --cpus 0");
    AUTO_CLOSE int job = open_in("/jobs/7", CAROL, 0);

    assert_read_refused(older, UNLISTED, EACCES);
    assert_read_refused(older, UNLISTED, EACCES);
    assert_written(ioctl_msr(older, SCRATCH, 1), 0, SCRATCH, 1);

    assert_shell("msrgate load >/dev/null");
    assert_written(ioctl_msr(older, SCRATCH, 2), 0, SCRATCH, 2);
    assert_string_equal(shell_output("msrgate log --user alice | grep -c ', allowed'"), "2\n");
    assert_read_refused(job, SCRATCH + 1, EACCES);
    assert_fields(member_at(log_of(CAROL), "/0"), "{'job': 'job7'}");
    assert_read_refused(older, UNLISTED, EACCES);
    assert_refused(ioctl_msr(older, SCRATCH, 3), EACCES, 0, SCRATCH);
    assert_shell("msrgate unlock alice && msrgate revoke job7");
}

static void open_in_vain(void)
{
    assert_fails(open("/dev/cpu/0/msr", O_RDONLY), ENFILE);
}

/* Root fills the map here. It can hold every user, so otherwise only a lack of memory does this. */
static void test_nobody_gets_in_whom_the_monitors_cannot_count(void **state)
{
    use_policy(POLICY MONITOR);
    AUTO_CLOSE int map = bpf_map_get_fd_by_id(map_in("tallies"));
    const uid_t user = new_user();
    uint32_t uid = FIRST_ABSENT_USER;

    while (bpf_map_update_elem(map, &uid, &(struct tallies){0}, BPF_NOEXIST) == 0)
        uid++;
    assert_int_equal(errno, E2BIG);
    finish(start_member(user, open_in_vain));
    while (uid-- > FIRST_ABSENT_USER)
        assert_int_equal(bpf_map_delete_elem(map, &uid), 0);
    perform(user, {PWRITE, SCRATCH, 4});
}

static void test_a_lost_slot_is_not_replaced_by_an_empty_one(void **state)
{
    const uid_t user = new_user();

    use_policy(POLICY MONITOR);
    perform(user, {PREAD, UNLISTED, 0, EACCES, .times = 2}, {PWRITE, SCRATCH, 5});
    assert_shell("rm " PINS "tallies_slot");
    assert_says(1, "msrgate load", "cannot prepare");
    perform(user, {PREAD, UNLISTED, 0, EACCES}, {PWRITE, SCRATCH, 6, EACCES});
    start_unloaded(NULL);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_map_comes_with_its_first_use_and_is_handed_on),
        cmocka_unit_test(test_nobody_gets_in_whom_the_monitors_cannot_count),
        cmocka_unit_test(test_a_lost_slot_is_not_replaced_by_an_empty_one),
    };

    return run_guest_tests(argc, argv, tests);
}
