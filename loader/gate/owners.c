#include "gate/owners.h"

#include "util/memory.h"

char *counter_name(unsigned counter)
{
    if (counter >= FIRST_FIXED_COUNTER)
        return xasprintf("fixed%u", counter - FIRST_FIXED_COUNTER);
    return xasprintf("general%u", counter);
}

int gate_read_owners(const struct gate *gate, struct ownership **owners, size_t *count)
{
    for (unsigned cpu = 0; cpu < gate->cpu_count; cpu++) {
        struct claims claims;
        int error = gate_read_claims(gate, cpu, &claims);

        if (error)
            return error;
        for (unsigned i = 0; i < GENERAL_COUNTERS; i++) {
            if (claims.general[i])
                *APPEND(*owners, *count) = (struct ownership){cpu, i, claims.general[i] - 1};
        }
        for (unsigned i = 0; i < FIXED_COUNTERS; i++) {
            if (claims.fixed[i])
                *APPEND(*owners, *count) =
                    (struct ownership){cpu, FIRST_FIXED_COUNTER + i, claims.fixed[i] - 1};
        }
    }
    return 0;
}
