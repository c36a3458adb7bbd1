/* Reading Intel's discovery tables, and what the profile `uncore` makes of them. */
#include "cpu/describe.h"
#include "tests/fixtures/discovery_table.h"
#include "tests/unit/fake_computer.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define SELECT_MASK 0xff86ffff
#define COUNT_MASK 0xffffffffffff

static struct table_device device_with_three_boxes(void)
{
    struct table_device device = usual_table_device();
    const uint64_t table[][4] = {{TABLE_HEADER(4), 0x3f00},
                                 {USUAL_BOX, 0x2000, 0},
                                 {USUAL_BOX | BEHIND_MMIO, 0x2f00, PCU_TYPE},
                                 {UINT64_MAX, UINT64_MAX, UINT64_MAX},
                                 {USUAL_BOX, 0x2fc0, 7 << 16 | PCU_TYPE},
                                 {USUAL_BOX, 0x2f80, PCU_TYPE}};

    memcpy(device.table, table, sizeof(table));
    return device;
}

static size_t count_entries(const struct table_device *device, struct table_entry *last)
{
    AUTO_FREE struct table_entry *entries = NULL;
    size_t count = 0;

    mkdir("devices", 0755);
    assert_int_equal(write_table_device("devices/0000:00:03.1", device), 0);
    discovery_read("devices", &entries, &count);
    if (count && last)
        *last = entries[count - 1];
    return count;
}

static void test_a_table_gives_the_boxes_that_msrs_reach(void **state)
{
    (void)state;
    struct table_device device = device_with_three_boxes();
    struct table_entry last = {0};

    assert_int_equal(count_entries(&device, &last), 3);
    assert_int_equal(last.type, PCU_TYPE);
    assert_int_equal(last.control, 0x2fc0);
    assert_int_equal(last.counters, 4);
    assert_int_equal(last.select_offset, 2);
    assert_int_equal(last.count_offset, 8);
    device.table[4][1] = 1ULL << 32 | 0x2fc0;
    assert_int_equal(count_entries(&device, NULL), 2);
}

static void test_other_devices_and_broken_tables_give_nothing(void **state)
{
    (void)state;
    static const uint32_t changes[][2] = {
        {0, 0x09a71022}, {0x208, 2}, {0x20c, 1}, {0x20c, 0x102}, {0x100, 0x100U << 20 | 1}};
    static const uint64_t headers[] = {TABLE_HEADER(128), 4 << 16 | 2 << 8, UINT64_MAX, 0};

    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        struct table_device device = device_with_three_boxes();

        device.config[changes[i][0] / 4] = changes[i][1];
        assert_int_equal(count_entries(&device, NULL), 0);
    }
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct table_device device = device_with_three_boxes();

        device.table[0][0] = headers[i];
        assert_int_equal(count_entries(&device, NULL), 0);
    }
}

static void grant_with(unsigned model, const struct table_entry *entries, size_t count)
{
    fake_reset("0-3", "0-3");
    fake_model("GenuineIntel", 6, model);
    fake_msr(EVERY_CPU, 0x2ffe, 1);
    fake_msr(EVERY_CPU, 0x3fed, 1);
    fake_tables(entries, count);
    resolve_grant(NULL, RESOLVE_TO_ENFORCE, "profiles: [uncore]");
}

static void test_the_profile_follows_the_table(void **state)
{
    (void)state;
    /* The last is the first again, as a second package lists it. */
    static const struct table_entry entries[] = {{PCU_TYPE, 0x3f80, 4, 2, 8},
                                                 {TABLE_GLOBAL, 0x3f00},
                                                 {PCU_TYPE, 0x3f90, 2, 8, 2},
                                                 {PCU_TYPE + 1, 0x3fa0, 4, 2, 8},
                                                 {PCU_TYPE, 0x3f80, 4, 2, 8}};

    grant_with(0xad, entries, COUNT_OF(entries));
    AUTO_FREE char *name = register_name(resolved.machine, 0x3f99);

    assert_string_equal(resolved.messages, "");
    assert_string_equal(name, "UNC_SPR_PCU1_CTL1");
    assert_int_equal(access_on(0, 0x3f00), 0x1);
    assert_int_equal(rule_on(0, 0x3f00)->unit, UNIT_FREEZE);
    assert_int_equal(access_on(0, 0x3f80), 0x301);
    assert_int_equal(access_on(0, 0x3f85), SELECT_MASK);
    assert_int_equal(access_on(0, 0x3f8b), COUNT_MASK);
    assert_int_equal(access_on(0, 0x3f99), SELECT_MASK);
    assert_int_equal(rule_on(0, 0x3f99)->unit, UNIT_PCU);
    assert_int_equal(rule_on(0, 0x3f99)->counter, 1);
    assert_int_equal(access_on(0, 0x3f93), COUNT_MASK);
    assert_int_equal(access_on(0, 0x3f94), UNLISTED);
    assert_int_equal(access_on(0, 0x3fa2), UNLISTED);

    grant_with(0x8f, entries, COUNT_OF(entries));
    assert_int_equal(access_on(0, 0x3f82), SELECT_MASK);
    assert_int_equal(access_on(0, 0x3f00), UNLISTED);
}

static void test_a_table_cannot_open_other_registers(void **state)
{
    (void)state;
    static const struct table_entry wrong[] = {
        {PCU_TYPE, 0x1d0, 4, 2, 8},  {PCU_TYPE, 0xc0000080, 4, 2, 8}, {PCU_TYPE, 0x3ff7, 4, 2, 8},
        {PCU_TYPE, 0x2fca, 4, 2, 8}, {PCU_TYPE, 0x2fc0, 4, 2, 5},     {PCU_TYPE, 0x2fc0, 4, 0, 8}};

    grant_with(0x8f, NULL, 0);
    const size_t rules = resolved.plan.rule_count;

    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        grant_with(0x8f, &wrong[i], 1);
        assert_int_equal(resolved.plan.rule_count, rules);
        assert_non_null(strstr(resolved.messages, "lacks some kind of box, that of UNC_SPR_PCU"));
    }
    grant_with(0x8f, &(struct table_entry){PCU_TYPE, 0x2fc0, 4, 2, 8}, 1);
    assert_int_equal(resolved.plan.rule_count, rules + 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_table_gives_the_boxes_that_msrs_reach),
        cmocka_unit_test(test_other_devices_and_broken_tables_give_nothing),
        cmocka_unit_test(test_the_profile_follows_the_table),
        cmocka_unit_test(test_a_table_cannot_open_other_registers),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
