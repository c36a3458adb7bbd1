/* For every rule and every 64-bit value, a write is allowed exactly when docs/policy.md says so.
 *
 * The loader's own code turns the rule into cells, and the kernel's own code judges the value by
 * those cells. The specification uses neither: it reads the rule as written, one bit at a time. */
#include "proof.h"

#include "bpf/decide.h"
#include "compile/image.c" // NOLINT(bugprone-suspicious-include): its functions are static
#include "compile/pmu.h"

#define CPUS 6 /* more than one cell of kept values holds */
#define REGISTER 0x610

/* A rule, and what its register held on each CPU when the policy was applied. */
struct written_rule {
    struct plan_rule rule;
    struct bound bounds[MAX_BOUNDS];
    uint64_t former_value[CPUS];
    uint64_t was_read; /* a bit for each CPU */
};

struct written_rule nondet_rule(void);

/* The specification. */

static bool enables_interrupt(enum role role, unsigned index)
{
    return (role == ROLE_SELECT && index == 20) ||
           (role == ROLE_FIXED && index < 32 && index % 4 == 3);
}

static bool bit_is_allowed(const struct written_rule *written, unsigned cpu, unsigned index,
                           bool set)
{
    const struct plan_rule *rule = &written->rule;

    if (bit(rule->must_set, index) && !set)
        return false;
    if (bit(rule->write, index))
        return true;
    if (!rule->keep)
        return !set;
    bool kept = bit(written->former_value[cpu], index) && !enables_interrupt(rule->role, index);
    return bit(written->was_read, cpu) && set == kept;
}

static bool is_within(const struct bound *bound, uint64_t value)
{
    uint64_t field = (value & bound->mask) >> bound->shift;

    return bound->min <= field && field <= bound->max;
}

static bool specification_allows(const struct written_rule *written, unsigned cpu, uint64_t value)
{
    bool allowed = written->rule.writable && written->rule.bound_count <= MAX_BOUNDS;

    for (unsigned i = 0; i < 64; i++)
        allowed &= bit_is_allowed(written, cpu, i, bit(value, i));
    for (unsigned i = 0; i < MAX_BOUNDS; i++)
        allowed &= i >= written->rule.bound_count || is_within(&written->bounds[i], value);
    return allowed;
}

/* The product. */

/* Stands in for a call to bsearch. There is one kept register here. */
size_t kept_register_index(const struct kept_register *registers, size_t count, uint32_t msr)
{
    return registers->msr == msr ? 0 : count;
}

enum {
    BOUNDS_AT = 1,
    KEPT_AT = BOUNDS_AT + MAX_BOUNDS,
    CELLS = KEPT_AT + 2,
};

static struct rule_cell compile(struct written_rule *written, union cell *cells)
{
    struct plan plan = {.bounds = written->bounds, .bound_count = MAX_BOUNDS};
    const struct kept_register kept = {.msr = REGISTER,
                                       .never_kept = never_kept_bits(written->rule.role)};
    const struct layout layout = {.plan = &plan,
                                  .version = MSRGATE_LAYOUT,
                                  .kept = &kept,
                                  .kept_count = 1,
                                  .bounds_at = BOUNDS_AT,
                                  .kept_at = KEPT_AT,
                                  .cells_per_kept = CELLS - KEPT_AT};

    cells[0].header.cpu_count = CPUS;
    place_the_rest(cells, &layout);
    /* One value at a time, so that the solver knows which cell each goes to. */
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        struct plan_kept value = {written->former_value[cpu], REGISTER, cpu};

        plan = (struct plan){.kept = &value, .kept_count = 1};
        if (bit(written->was_read, cpu))
            place_the_rest(cells, &layout);
    }
    return rule_cell_of(&layout, 1, &written->rule);
}

void prove_values(void)
{
    union cell cells[CELLS] = {0};
    const struct policy_view policy = {cells, CELLS, &cells[0].header};
    const struct access write = {
        .value = nondet_word(), .cpu = nondet_number(), .value_trusted = nondet_choice()};
    struct written_rule written = nondet_rule();

    written.rule.msr = REGISTER;
    written.rule.first_bound = 0;
    ASSUME(write.cpu < CPUS);
    /* Every shift below 64. The solver takes far longer over the same thing as an assumption. */
    for (unsigned i = 0; i < MAX_BOUNDS; i++)
        written.bounds[i].shift &= 63;

    const struct rule_cell rule = compile(&written, cells);
    const bool allowed = judge(&policy, &rule, OP_WRITE, &write).reason == REASON_ALLOWED;

    const uint64_t landed = value_that_lands(write.value, write.value_trusted, rule.flags);
    const bool specified = specification_allows(&written, write.cpu, write.value);

    PROVE(!allowed || specified, "no forbidden value is allowed");
    PROVE(!allowed || landed == write.value || specification_allows(&written, write.cpu, landed),
          "no forbidden value lands");
    PROVE(allowed || !specified || !write.value_trusted, "no permitted value is refused");
    REACHABLE(allowed && rule.kept_at && rule.must_set && rule.bound_count == MAX_BOUNDS,
              "allowed");
    REACHABLE(!allowed && write.value_trusted && written.rule.writable, "refused");
}
