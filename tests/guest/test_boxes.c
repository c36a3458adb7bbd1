/* The uncore's masks, and the traffic that `stat` and perf find, on any test CPU that has boxes. */
#include "counting.h"
#include "opener.h"
#include "scenario.h"

#include "tests/fixtures/box_masks.h"
#include "util/cleanup.h"

#include <string.h>

#define STAT AS(alice) "msrgate stat --json -e "
#define UMC_COUNT0 0xc0010801

/* The model's traffic in the first package, in cache lines each second. The second has twice that.
 */
static const struct traffic {
    const char *model, *cpu, *means;
    bool estimate;
    double reads, writes, both; /* `both` where the two cannot be told apart */
} all_traffic[] = {
    {"haswell-ep", HSX, "cbo", true, 18 * 5e6, 18 * 2e6},
    {"skylake-sp", SKX, "cha", false, 24 * 5e6, 24 * 2e6},
    {"icelake-sp", ICX, "cha", false, 36 * 5e6, 36 * 2e6},
    {"sapphire-rapids", SPR, "cha", false, 36 * 5e6, 36 * 2e6},
    {"granite-rapids", GNR, "cha", false, 40 * 5e6, 40 * 2e6},
    {"alder-lake", ADL, "arb", true, .both = 2 * 50e6},
    {"rome", ZEN2, "fabric", true, .both = 8 * 20e6},
    {"milan", ZEN3, "fabric", true, .both = 8 * 20e6},
    {"genoa", "AuthenticAMD-25-11 ", "umc", false, 12 * 10e6, 12 * 4e6},
    {"turin", "AuthenticAMD-26-2 ", "umc", false, 12 * 10e6, 12 * 4e6},
};

static const struct traffic *own_traffic(void)
{
    for (size_t i = 0; i < COUNT_OF(all_traffic); i++) {
        if (strcmp(all_traffic[i].model, getenv("RIG_MODEL") ?: "") == 0)
            return &all_traffic[i];
    }
    fail_msg("this test CPU has no uncore");
    return NULL;
}

static int start(void **state)
{
    static bool loaded;

    if (!loaded)
        use_policy("version: 1\ngrants:\n"
                   "- {user: alice, profiles: [uncore, rdt]}\n"
                   "- {user: bob, profiles: [uncore-threads]}\n"
                   "- {user: carol, profiles: [rdt]}\n");
    loaded = true;
    return 0;
}

static int end(void **state)
{
    assert_length(member_at(report("status"), "/0/owners"), 0);
    return 0;
}

static void assert_lands(int node, const struct box_mask *mask, uint64_t value)
{
    const uint64_t before = inspect(0, mask->msr);

    assert_fails(ioctl_msr(node, mask->msr, value), 0);
    if (!mask->is_command)
        assert_int_equal(inspect(0, mask->msr), value);
    /* A global control is left thawed, and anything else as it was. */
    assert_fails(ioctl_msr(node, mask->msr, mask->msr == 0x700 ? value & -value : before), 0);
}

static void test_each_bit_outside_a_mask_is_refused(void **state)
{
    AUTO_CLOSE int alice = open_msr_as(ALICE, 0), bob = open_msr_as(BOB, 0);
    unsigned rows = 0;

    for (const struct box_mask *mask = box_masks; mask < box_masks + COUNT_OF(box_masks); mask++) {
        if (!strstr(mask->cpus, own_traffic()->cpu))
            continue;
        for (uint64_t bit = 1; bit; bit <<= 1) {
            if (bit & mask->required)
                assert_refused(ioctl_msr(alice, mask->msr, mask->allowed & ~bit), EACCES, 0,
                               mask->msr);
            if (!(bit & mask->allowed))
                assert_refused(ioctl_msr(alice, mask->msr, mask->allowed | bit), EACCES, 0,
                               mask->msr);
            if (!(bit & (mask->allowed | mask->threads)))
                assert_refused(ioctl_msr(bob, mask->msr, mask->allowed | bit), EACCES, 0,
                               mask->msr);
        }
        assert_lands(alice, mask, mask->allowed);
        if (mask->threads || mask->required)
            assert_lands(bob, mask, (mask->allowed | mask->threads) & ~mask->required);
        rows++;
    }
    assert_true(rows >= 4);
    /* A client's global control was found frozen, and to leave it so is a claim. */
    assert_shell(AS(alice) "msrgate release >/dev/null");
}

static void assert_rate(struct json_object *event, double lines)
{
    struct json_object *packages = member_at(event, "/packages");

    assert_length(
        packages,
        atoi(shell_output(
            "cat /sys/devices/system/cpu/cpu*/topology/physical_package_id | sort -u | wc -l")));
    for (size_t i = 0; i < json_object_array_length(packages); i++) {
        const double rate = json_object_get_double(
            member_at(json_object_array_get_idx(packages, i), "/gb_per_second"));

        print_message("%s, package %zu: %.3f GB/s\n", text_at(event, "/name"), i, rate);
        assert_within_percent((uint64_t)(rate * 1e9), (uint64_t)lines * 64 * (i + 1), 1);
    }
}

/* The host may stop the guest between its look at the clock and at a counter, so this lasts long.
 */
static void test_stat_finds_the_traffic_of_each_package(void **state)
{
    const struct traffic *traffic = own_traffic();
    struct json_object *result = parse_json(
        shell_output(STAT "memory-read,memory-write,memory-traffic -- sleep 4 2>&1 | grep '^{'"));

    assert_fields(member_at(result, "/events/2"), "{'means': '%s', 'estimate': %s}", traffic->means,
                  traffic->estimate ? "true" : "false");
    assert_rate(member_at(result, "/events/2"), traffic->reads + traffic->writes + traffic->both);
    if (traffic->both) {
        assert_string_not_equal(text_at(result, "/events/0/state"), "counted");
        return;
    }
    assert_rate(member_at(result, "/events/0"), traffic->reads);
    assert_rate(member_at(result, "/events/1"), traffic->writes);
}

static void test_stat_names_the_missing_profile(void **state)
{
    use_policy("version: 1\ngrants: [{user: alice, profiles: [energy]}]\n");
    assert_mentions(shell_output(AS(alice) "msrgate stat -e memory-traffic -- true 2>&1 || true"),
                    "uncore");
}

/* The count has 24 bits, and wraps during this. */
static void rdt_stands_in_and_wraps(void **state)
{
    struct json_object *result =
        parse_json(shell_output(AS(carol) "msrgate stat --json -e memory-traffic -- sleep 4 2>&1"));

    assert_fields(member_at(result, "/events/0"), "{'means': 'rdt', 'estimate': true}");
    assert_rate(member_at(result, "/events/0"), 5e6 * 98304 / 64);
}

static void umc_counts_from_zero_and_is_not_believed_once_stuck(void **state)
{
    plant(0, UMC_COUNT0, BITS_48 - 1);
    assert_mentions(shell_output(STAT "memory-read -- sleep 0.1 2>&1"), "\"state\":\"counted\"");
    assert_null(strstr(shell_output(STAT "memory-read -- sh -c 'sleep 0.2; wrmsr 0xc0010801 "
                                         "0xffffffffffff; sleep 0.1' 2>&1 || true"),
                       "\"state\":\"counted\""));
}

static int open_uncore_event(const char *pmu, uint64_t config)
{
    const struct perf_event_attr event = {
        .size = sizeof(event),
        .type = (uint32_t)atoi(shell_output("cat /sys/bus/event_source/devices/%s/type", pmu)),
        .config = config,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING};
    const int fd = open_perf_event(&event, -1, 0);

    assert_true(fd >= 0);
    return fd;
}

/* Linux's driver sees the rate that `stat` is held to, and keeps the unit meanwhile. */
static void assert_perf_agrees(const char *pmu, uint64_t config, double rate, uint32_t select,
                               uint64_t value)
{
    AUTO_CLOSE int alice = open_msr_as(ALICE, 0);
    const int event = open_uncore_event(pmu, config);
    struct {
        uint64_t count, nanoseconds;
    } reading;

    assert_refused(ioctl_msr(alice, select, value), EBUSY, 0, select);
    sleep(3);
    assert_int_equal(read(event, &reading, sizeof(reading)), sizeof(reading));
    assert_within_percent(reading.count * 1000000000 / reading.nanoseconds, (uint64_t)rate, 1);
    close(event);
    assert_written(ioctl_msr(alice, select, value), 0, select, value);
    assert_fails(ioctl_msr(alice, select, 0), 0);
}

static void perf_agrees_on_the_fabric(void **state)
{
    assert_perf_agrees("amd_df", 0x3807, 20e6, 0xc0010246, 0x403847);
}

static void perf_agrees_on_the_umc(void **state)
{
    assert_perf_agrees("amd_umc_0", 0x10a, 10e6, 0xc0010810, 0x8000020a);
}

static void perf_agrees_on_the_cbo(void **state)
{
    assert_shell("modprobe intel_uncore");
    assert_perf_agrees("uncore_cbox_0", 0x137, 2e6, 0xe14, 0x400335);
    assert_shell("rmmod intel_uncore");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, end)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(test_each_bit_outside_a_mask_is_refused),
        TEST(test_stat_finds_the_traffic_of_each_package),
        TEST(rdt_stands_in_and_wraps),
        TEST(umc_counts_from_zero_and_is_not_believed_once_stuck),
        TEST(perf_agrees_on_the_fabric),
        TEST(perf_agrees_on_the_umc),
        TEST(perf_agrees_on_the_cbo),
        TEST(test_stat_names_the_missing_profile),
    };

    return run_guest_tests(argc, argv, tests);
}
