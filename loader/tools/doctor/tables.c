/* How full the gate's tables are. */
#include "tools/doctor/doctor.h"

#include "gate/fill.h"
#include "util/cleanup.h"
#include "util/memory.h"

void examine_tables(struct findings *findings)
{
    AUTO(gate_close) struct gate gate = {0};
    AUTO_FREE char *list = NULL;
    struct fill fill[FILL_COUNT];

    /* examine_gate says why a gate cannot be reached. */
    if (gate_lock(&gate) || gate_attach_pinned(&gate) || gate_read_fill(&gate, fill))
        return;
    for (size_t i = 0; i < FILL_COUNT; i++) {
        xappend(&list, ", ", "%s %zu of %zu", fill[i].table, fill[i].used, fill[i].capacity);
        if (fill[i].crowded)
            found_warning(findings, "tables", "see \"Sizes\" in security.md for what fills it",
                          "the table of %s is crowded (%zu of %zu), so users may be turned away",
                          fill[i].table, fill[i].used, fill[i].capacity);
    }
    found_ok(findings, "tables", "%s", list);
}
