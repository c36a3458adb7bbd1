/* The means by which a CPU can count memory traffic through its MSRs. */
#pragma once

#include "cpu/machine.h"
#include "tools/stat/events.h"

struct means {
    const char *feature;
    const char *boxes;  /* a pattern for the names of their registers */
    const char *word;   /* in JSON */
    const char *phrase; /* follows "by" */
    const char *doubt;  /* why the result is only an estimate; NULL if it is a count */
    /* Values for a select. Either the first two are 0, or the last is. */
    uint64_t codes[DIRECTIONS];
    uint64_t filter; /* for FILTER1, if the events need it */
    enum uncore_unit unit;
};

/* Gives the machine's means one by one, the best first, and then NULL. Start with NULL. */
const struct means *means_after(const struct machine *machine, const struct means *previous);

static inline bool means_tells_directions(const struct means *means)
{
    return !means->codes[BOTH_WAYS];
}

/* The registers of one box; 0 for those that it lacks. */
struct box {
    uint32_t selects[COUNTERS_PER_BOX], counts[COUNTERS_PER_BOX];
    uint32_t control, filter;
    unsigned counter_count;
    unsigned width;
    enum role select_role;
    const struct register_type *type; /* of some register of its */
};

/* Fills in the boxes that the model can have, and returns their number. */
unsigned means_find_boxes(const struct means *means, const struct machine *machine,
                          struct box boxes[MAX_BOXES]);

/* What CPUID says on one CPU. */
struct traffic_facts {
    unsigned channels, counters_per_channel; /* of AMD's memory controllers */
    unsigned rdt_width;
    uint32_t rdt_bytes; /* in one count */
};

/* All zero if this process cannot run on that CPU. */
struct traffic_facts traffic_facts_of(const struct machine *machine, unsigned cpu);
/* The event select for one of the data fabric's memory channels. */
uint64_t fabric_code(const struct means *means, unsigned channel);
