/* An item of `registers`, with its bounds. */
#include "policy/sections.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/number.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static const struct unit limit_units[] = {
    {"W", 1000, LIMIT_MILLIWATT},
    {"mW", 1, LIMIT_MILLIWATT},
    {"kW", 1000000, LIMIT_MILLIWATT},
    {"kHz", 1, LIMIT_KILOHERTZ},
    {"MHz", 1000, LIMIT_KILOHERTZ},
    {"GHz", 1000000, LIMIT_KILOHERTZ},
    {0},
};

/* "7", "0-14", or "14:0" as the manuals print it. */
static bool read_bit_range(struct reader *reader, const struct node *node,
                           struct policy_bound *bound)
{
    if (!field_text(reader, node))
        return false;

    AUTO_FREE char *copy = xstrdup(node->text);
    char *second = copy;
    const char *first = strsep(&second, "-:");
    uint64_t one = 0, other = 0;

    if (parse_number(first, 63, &one) || parse_number(second ? second : first, 63, &other))
        return field_fault(reader, node, "'%.64s' is not a bit or a range within 0-63", node->text);
    bound->low_bit = (unsigned)MIN(one, other);
    bound->high_bit = (unsigned)MAX(one, other);
    return true;
}

static struct limit read_limit(struct reader *reader, const struct node *node, uint64_t field_max)
{
    struct limit limit = {.unit = LIMIT_ABSENT};
    const char *text = field_text(reader, node);

    if (!text)
        return limit;
    if (parse_number(text, UINT64_MAX, &limit.amount) != -EINVAL) {
        if (field_number(reader, node, field_max, &limit.amount))
            limit.unit = LIMIT_PLAIN;
        return limit;
    }

    const struct unit *unit = field_quantity(reader, node, limit_units, &limit.amount);

    if (unit)
        limit.unit = unit->kind;
    return limit;
}

static bool is_physical(const struct limit *limit)
{
    return limit->unit == LIMIT_MILLIWATT || limit->unit == LIMIT_KILOHERTZ;
}

static void read_bound(struct reader *reader, const struct node *node, uint64_t write,
                       struct policy_bound *bound)
{
    const struct node *min = node_member(node, "min"), *max = node_member(node, "max");
    uint64_t field_max = UINT64_MAX;

    bound->line = node->line;
    if (!field_map(reader, node, "a bound", WORDS("bits", "min", "max")))
        return;
    if (read_bit_range(reader, field_required(reader, node, "bits"), bound)) {
        field_max >>= 63 - (bound->high_bit - bound->low_bit);
        if (!(write & field_max << bound->low_bit))
            field_fault(reader, node, "none of the bits %u-%u is in 'write'", bound->low_bit,
                        bound->high_bit);
    }
    bound->min = read_limit(reader, min, field_max);
    bound->max = read_limit(reader, max, field_max);
    if (!min && !max)
        field_fault(reader, node, "a bound needs 'min', 'max' or both");
    if (bound->min.unit == LIMIT_ABSENT || bound->max.unit == LIMIT_ABSENT)
        return;
    if (bound->min.unit == bound->max.unit && bound->min.amount > bound->max.amount)
        field_fault(reader, node, "'min' is above 'max'");
    if (bound->min.unit != bound->max.unit && is_physical(&bound->min) && is_physical(&bound->max))
        field_fault(reader, node, "'min' and 'max' mix a power and a frequency");
}

static void read_write_keys(struct reader *reader, const struct node *node,
                            struct policy_rule *rule)
{
    const struct node *set = node_member(node, "set");
    unsigned others = 0;

    rule->writable = true;
    /* After a fault in the mask, do not blame the keys that depend on it. */
    if (!field_number(reader, node_member(node, "write"), UINT64_MAX, &rule->write))
        rule->write = UINT64_MAX;
    field_word(reader, node_member(node, "others"), WORDS("zero", "keep"), &others);
    rule->keep = others == 1;
    if (field_number(reader, set, UINT64_MAX, &rule->must_set) && (rule->must_set & ~rule->write))
        field_fault(reader, set, "the bits 0x%" PRIx64 " are not in 'write'",
                    rule->must_set & ~rule->write);

    struct node bounds = field_list(reader, node_member(node, "bounds"), MAX_BOUNDS);

    FOR_EACH_CHILD (item, &bounds)
        read_bound(reader, item, rule->write, APPEND(rule->bounds, rule->bound_count));
}

static void read_rule(struct reader *reader, const struct node *node, struct policy_rule *rule)
{
    uint64_t number = 0;

    rule->line = node->line;
    if (!field_map(reader, node, "a rule",
                   WORDS("msr", "write", "others", "set", "bounds", "unsafe")))
        return;

    const struct node *msr = field_required(reader, node, "msr");

    if (field_is_name(msr))
        rule->reg.name = xstrdup(msr->text);
    else if (field_number(reader, msr, UINT32_MAX, &number))
        rule->reg.msr = (uint32_t)number;
    field_flag(reader, node_member(node, "unsafe"), &rule->unsafe);
    if (node_member(node, "write")) {
        read_write_keys(reader, node, rule);
        return;
    }
    for (const char *const *key = WORDS("others", "set", "bounds"); *key; key++)
        if (node_member(node, *key))
            field_fault(reader, node_member(node, *key), "has no meaning without 'write'");
}

void read_rules(struct reader *reader, const struct node *parent, struct policy_rule **rules,
                size_t *count)
{
    struct node items = field_list(reader, node_member(parent, "registers"), MAX_POLICY_RULES);

    FOR_EACH_CHILD (item, &items)
        read_rule(reader, item, APPEND(*rules, *count));
}
