/* Control groups in policies, as a user checks them, and the kernel's match against the loader's.
 */
#include "compile/image.h"
#include "tests/unit/plans.h"
#include "tests/unit/scratch.h"
#include "util/cgroup.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <stdio.h>

#define SKYLAKE " --cpu GenuineIntel-6-55 "
#define CHECK "check --policy a.yaml" SKYLAKE

static void write_grant(const char *file, const char *keys)
{
    AUTO_FREE char *text =
        xasprintf("version: 1\ngrants:\n- {%s, registers: [{msr: 0xe8}]}\n", keys);

    scratch_write(file, text);
}

static void names_become_paths(void **state)
{
    static const char *const cases[][2] = {
        {"cgroup: //a//B/", "cgroup /a/B,"},
        {"cgroup: '/a b'", "cgroup /a b,"},
        {"group: 5000, cgroup: /a", "group 5000 in cgroup /a,"},
        {"service: meter", "cgroup /system.slice/meter.service,"},
        {"Service: Meter.SERVICE", "cgroup /system.slice/Meter.service,"},
        {"user: 5000, service: a.b", "user 5000 in cgroup /system.slice/a.b.service,"},
        {"service: a-b@1.service", "cgroup /system.slice/system-a\\x2db.slice/a-b@1.service,"},
        {"service: a@.service", "cgroup /system.slice/system-a.slice,"},
        {"service: memory", "cgroup /system.slice/_memory.service,"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_grant("a.yaml", cases[i][0]);
        const struct run run = run_msrgate(CHECK "--strict");

        assert_contains(run.out, cases[i][1]);
        assert_int_equal(run.status, 0);
    }
}

static void bad_names_are_errors(void **state)
{
    AUTO_FREE char *too_long = xasprintf("cgroup: /%0254d", 0);
    const char *const cases[][2] = {
        {"cgroup: a/b", "must start with /"},
        {"cgroup: '0::/a'", "must start with /"},
        {"cgroup: /", "is the root"},
        {"cgroup: /a/../b", "cannot contain . or .."},
        {"cgroup: '/jobs/*'", "cannot be a glob"},
        {"cgroup: /sys/fs/cgroup/a", "only mounted"},
        {"cgroup: \"/a\\e[2J\"", "control character"},
        {too_long, "longer than 254 bytes"},
        {"user: 5000, cgroup: ", "cgroup"},
        {"user: 5000, cgroup: ''", "cgroup"},
        {"user: 5000, cgroup: [/a]", "cgroup"},
        {"user: 5000, service: ", "service"},
        {"cgroup: /a, service: b", "only one of 'cgroup' and 'service'"},
        {"cgroup: /a, user: 1, group: 1", "exactly one of 'group' and 'user'"},
        {"cpus: 0", "or else a 'cgroup' or a 'service'"},
        {"service: a/b", "not the name of a service"},
        {"service: .service", "not the name of a service"},
        {"service: a.scope", "give its path under 'cgroup'"},
        {"service: user@1000", "a user's own manager"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_grant("a.yaml", cases[i][0]);
        const struct run run = run_msrgate(CHECK);

        assert_contains(run.err, "a.yaml:3: error: ");
        assert_contains(run.err, cases[i][1]);
        assert_int_equal(run.status, 2);
    }
}

static void a_group_for_logins_needs_a_subject(void **state)
{
    (void)state;
    write_grant("a.yaml", "cgroup: /user.slice/user-7.slice");
    assert_contains(run_msrgate(CHECK).err, "a.yaml:3: warning: a user could make or enter");
    assert_int_equal(run_msrgate(CHECK "--strict").status, 2);
    write_grant("a.yaml", "cgroup: /user.slice/user-7.slice, user: 7");
    assert_int_equal(run_msrgate(CHECK "--strict").status, 0);
}

static void diff_tells_control_groups_apart(void **state)
{
    const char *diff = "diff --against a.yaml --policy b.yaml" SKYLAKE;

    (void)state;
    write_grant("a.yaml", "service: meter");
    write_grant("b.yaml", "cgroup: /system.slice/meter.service/");
    assert_int_equal(run_msrgate(diff).status, 0);
    write_grant("b.yaml", "service: other");
    assert_contains(run_msrgate(diff).out, "cgroup /system.slice/meter.service\n  loses");
    write_grant("a.yaml", "user: 5000, cgroup: /a");
    write_grant("b.yaml", "user: 5000");
    const struct run run = run_msrgate(diff);

    assert_contains(run.out, "user 5000\n  gains");
    assert_contains(run.out, "user 5000 in cgroup /a\n  loses");
    assert_int_equal(run.status, 1);
}

/* Few letters, and a shared beginning, so that most paths nearly match. */
static void vary_path(char *path, unsigned short seed[3])
{
    const size_t most = 1 + (size_t)nrand48(seed) % MAX_CGROUP_PATH;
    size_t length = strlen(path);

    if (nrand48(seed) % 2)
        length = (size_t)nrand48(seed) % (length + 1);
    for (; length < most || length < 2; length++)
        path[length] =
            (char)(length ? "ab/"[nrand48(seed) % (path[length - 1] == '/' ? 2 : 3)] : '/');
    path[length] = '\0';
    if (path[length - 1] == '/')
        path[length - 1] = 'a';
}

static void the_kernels_match_is_that_of_whole_names(void **state)
{
    unsigned short seed[3] = {1, 6, 0};
    unsigned outcomes[2] = {0};

    (void)state;
    for (int round = 0; round < 3000; round++) {
        AUTO(plan_free) struct plan plan = {0};
        struct plan_grant grant = {.cpus = cpuset_all(), .kind = SUBJECT_CGROUP};
        struct identity who = {.uid = 7};

        vary_path(grant.cgroup, seed);
        memcpy(who.cgroup, grant.cgroup, sizeof(who.cgroup));
        vary_path(who.cgroup, seed);
        add_rules(&plan, &grant, &(struct plan_rule){.msr = 0xe8}, 1);
        AUTO(image_free) struct image image = image_build(&plan, 1, 1);
        const bool inside = cgroup_contains(grant.cgroup, who.cgroup);
        const struct question question = {.who = &who, .operation = OP_READ, .msr = 0xe8};

        assert_int_equal(image_decide(&image, &plan, &question).verdict.reason,
                         inside ? REASON_ALLOWED : REASON_OTHER_CGROUP);
        outcomes[inside]++;
    }
    assert_true(outcomes[false] > 500 && outcomes[true] > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_become_paths),
        cmocka_unit_test(bad_names_are_errors),
        cmocka_unit_test(a_group_for_logins_needs_a_subject),
        cmocka_unit_test(diff_tells_control_groups_apart),
        cmocka_unit_test(the_kernels_match_is_that_of_whole_names),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
