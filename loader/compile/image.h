/* A plan laid out as the cells that the kernel reads, and the kernel's decision run over them. */
#pragma once

#include "compile/plan.h"

struct image {
    union cell *cells;
    size_t count;
};

struct question {
    const struct identity *who;
    enum operation operation;
    unsigned cpu;
    uint32_t msr;
    uint64_t value;
};

struct answer {
    struct verdict verdict;
    /* The binding that allowed the access, or came nearest to it. NULL if no rule lists the
     * register. */
    const struct plan_binding *binding;
    const struct plan_rule *rule;
};

/* CPUs from cpu_count on get no access. */
struct image image_build(const struct plan *plan, unsigned cpu_count, uint32_t generation);
/* The same, for the programs of an earlier layout. Those of layout 2 know no control groups, so the
 * plan must name none. */
struct image image_for_layout(const struct plan *plan, unsigned cpu_count, uint32_t generation,
                              unsigned version);
void image_free(struct image *image);
/* The policy's verdict. Lockouts, counter ownership and exemption are not looked at. */
struct answer image_decide(const struct image *image, const struct plan *plan,
                           const struct question *question);
