/* No write by one user changes, freezes or thaws an uncore counter that another user has started,
 * or changes or freezes a unit on which perf has an event.
 *
 * As in counters.c, the proof follows one counter of one domain through one write, from any state
 * in which the gate's records of it are true. */
#include "proof.h"

#include "bpf/uncore_claims.h"

#define NOBODY 0

struct box_counter {
    uint8_t unit, box, index;
    uint8_t select_role;
    uint32_t starter; /* NOBODY while it is stopped */
    bool used_by_perf;
    uint32_t freezer; /* whose write to the global control holds it frozen */

    uint64_t select, count, filter, control;
    bool frozen;
};

struct box_counter nondet_box_counter(void);
struct domain nondet_domain(void);
struct unit_write nondet_unit_write(void);

static bool obeys_global_control(const struct box_counter *counter)
{
    return counter->unit == UNIT_CACHE || counter->unit == UNIT_UBOX || counter->unit == UNIT_PCU;
}

static bool starts(uint8_t role, uint64_t value)
{
    if (role == ROLE_BOX_SELECT_ANY)
        return value != 0;
    return bit(value, role == ROLE_BOX_SELECT ? 22 : 31);
}

static void write_global_control(struct box_counter *counter, const struct unit_write *write)
{
    bool freeze = bit(write->value, 0), thaw = !freeze;

    if (write->role == ROLE_FREEZE_UNLESS_29) {
        thaw = bit(write->value, 29);
        freeze = !thaw;
    } else if (write->role != ROLE_FREEZE_0) {
        freeze = bit(write->value, write->role == ROLE_FREEZE_63 ? 63 : 31);
        thaw = bit(write->value, write->role == ROLE_FREEZE_63 ? 61 : 29);
    }
    if (freeze || thaw) {
        counter->frozen = freeze;
        counter->freezer = freeze ? write->writer : NOBODY;
    }
}

static void write_box(struct box_counter *counter, const struct unit_write *write)
{
    if (write->role == counter->select_role && write->index == counter->index) {
        counter->select = write->value;
        counter->starter = starts(write->role, write->value) ? write->writer : NOBODY;
    } else if (write->role == ROLE_BOX_COUNT && write->index == counter->index) {
        counter->count = write->value;
    } else if (write->role == ROLE_BOX_PART) {
        counter->filter = write->value;
    } else if (write->role == ROLE_BOX_CONTROL || write->role == ROLE_BOX_CONTROL_8) {
        counter->control = write->value;
        if (bit(write->value, write->role == ROLE_BOX_CONTROL ? 0 : 8))
            counter->select = counter->starter = NOBODY;
    }
}

static bool records_are_true(const struct domain *domain, const struct box_counter *counter)
{
    const struct unit_claim *claim = &domain->units[counter->unit];
    const unsigned number = counter->box * 4U + counter->index;

    return (!counter->used_by_perf || claim->perf_events) &&
           (!obeys_global_control(counter) ||
            domain->units[UNIT_FREEZE].owner == counter->freezer) &&
           (counter->starter == NOBODY ||
            (claim->owner == counter->starter && bit(claim->running[number / 64], number % 64)));
}

void prove_units(void)
{
    const struct box_counter before = nondet_box_counter();
    const struct unit_write write = nondet_unit_write();
    const bool global = write.role >= ROLE_FREEZE_31;
    struct domain domain = nondet_domain();
    struct box_counter after = before;

    ASSUME(before.unit < UNITS && before.unit != UNIT_FREEZE && before.box < MAX_BOXES &&
           before.index < 4);
    ASSUME(before.select_role >= ROLE_BOX_SELECT && before.select_role <= ROLE_BOX_SELECT_ANY);
    ASSUME(write.writer != NOBODY && write.unit < UNITS && write.box < MAX_BOXES &&
           write.index < 4);
    ASSUME(role_is_of_box(write.role) && write.role < ROLE_FREEZE_UNSEEN);
    /* The global control and the global status make up a unit of their own. */
    ASSUME(write.unit == UNIT_FREEZE ? global || write.role == ROLE_BOX_PART : !global);
    const bool same_box = write.unit == before.unit && write.box == before.box;
    /* A counter has one select. */
    ASSUME(!same_box || write.index != before.index || !role_is_select(write.role) ||
           write.role == before.select_role);
    PROVE(records_are_true(&(struct domain){0}, &(struct box_counter){.unit = before.unit}),
          "the records start true");
    ASSUME(records_are_true(&domain, &before));

    const bool passed = !disturbs_perf(&domain, &write) && disturbed_unit(&domain, &write) == UNITS;
    const bool foreign = before.starter != NOBODY && before.starter != write.writer;

    if (passed) {
        note_unit_write(&domain, &write);
        if (global && obeys_global_control(&before))
            write_global_control(&after, &write);
        else if (same_box)
            write_box(&after, &write);
    }
    if (foreign || before.used_by_perf) {
        PROVE(after.select == before.select && after.count == before.count,
              "its event and count stay");
        PROVE(after.filter == before.filter && after.control == before.control, "its box stays");
        PROVE(before.frozen || !after.frozen, "it is not frozen");
    }
    if (foreign && before.freezer == before.starter)
        PROVE(after.frozen == before.frozen, "it is not thawed");
    PROVE(records_are_true(&domain, &after), "the records stay true");

    REACHABLE(foreign && !passed, "a refusal");
    REACHABLE(foreign && passed && global, "a thaw beside another's counter");
    REACHABLE(foreign && passed && !global, "a write to another unit");
    REACHABLE(!before.starter && after.starter, "a claim");
    REACHABLE(before.starter && !domain.units[before.unit].owner, "a release");
}
