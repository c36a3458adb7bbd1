/* The domains of the uncore's units, as the hooks find them. */
#pragma once

#include "bpf/maps.h"
#include "bpf/uncore_claims.h"

/* NULL until the loader has told the gate where the CPU lies. */
INLINE struct domain *domain_of(__u32 cpu, __u32 unit)
{
    const struct cpu_domains *place = map_at(&cpu_domains, cpu);

    if (!place)
        return NULL;
    return map_at(&domains, (unit >= UNIT_L3 ? place->l3 : place->package) - 1U);
}

/* Whether Linux's resctrl may be selecting RDT's events itself. */
INLINE bool resctrl_is_mounted(void)
{
    __u32 mounts = 1;

    if (!resctrl_mounts)
        return false;
    bpf_probe_read_kernel(&mounts, sizeof(mounts), (const void *)resctrl_mounts);
    return mounts || resctrl_mounts == ADDRESS_UNKNOWN;
}

INLINE bool kernel_uses_unit(const struct domain *domain, const struct unit_write *write)
{
    return disturbs_perf(domain, write) || (write->unit == UNIT_RDT && resctrl_is_mounted());
}
