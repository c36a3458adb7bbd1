/* Root's changes to records that the hooks change too. They need the hooks' locks, which only a
 * program can take. This one is attached to nothing: the loader runs it by hand, and it has the
 * simplest type that may take a lock. */
#include "bpf/counters.h"
#include "bpf/table.h"
#include "bpf/uncore.h"
#include "bpf/users.h"

INLINE void unlock_user(__u32 uid)
{
    struct user_record *user = map_at(&users, uid);

    if (!user)
        return;
    struct tallies *tallies = tallies_of(user, uid);

    bpf_spin_lock(&user->lock);
    if (user->locked_out_by)
        __sync_fetch_and_sub(&state.lockouts, 1);
    user->locked_out_by = 0;
    for (__u32 i = 0; tallies && i < MAX_MONITORS; i++)
        tallies->of[i].count = 0;
    bpf_spin_unlock(&user->lock);
}

INLINE void release_counter(__u32 *owner, __u32 wanted, __u32 uid)
{
    if (wanted & 1 && (uid == ANY_USER || *owner == uid + 1))
        *owner = 0;
}

INLINE void release_counters(const struct admin_request *request)
{
    struct cpu_record *record = map_at(&cpus, request->cpu);
    struct takeover_record *perf = map_at(&takeovers, request->cpu);

    if (!record || !perf)
        return;
    bpf_spin_lock(&record->lock);
    for (__u32 i = 0; i < GENERAL_COUNTERS; i++)
        release_counter(&record->claims.general[i], request->general >> i, request->uid);
    for (__u32 i = 0; i < FIXED_COUNTERS; i++)
        release_counter(&record->claims.fixed[i], request->fixed >> i, request->uid);
    bpf_spin_unlock(&record->lock);
    /* `revoke` has put the global control back, so what a user last wrote there no longer holds. */
    __sync_fetch_and_and(&perf->stopped, owned_counters(&record->claims));
}

INLINE void release_units(const struct admin_request *request)
{
#pragma nounroll
    for (__u32 unit = 0; unit < UNITS; unit++) {
        struct domain *domain = domain_of(request->cpu, unit);

        if (!domain || !(request->general & UNIT_BIT(unit)))
            continue;
        bpf_spin_lock(&domain->lock);
        release_unit(&domain->units[unit], request->uid);
        bpf_spin_unlock(&domain->lock);
    }
}

INLINE void empty_slot(enum table_name table, __u64 index)
{
    if (index >= table_sizes[table])
        return;

    struct slot *slot = &state.slots[tables[table].first + index];

    if (slot->key)
        table_remove(table, slot);
}

SEC("tc")
int administer(struct __sk_buff *packet)
{
    struct admin_request request;

    if (bpf_skb_load_bytes(packet, 0, &request, sizeof(request)))
        return EINVAL;
    if (request.verb == ADMIN_UNLOCK) {
        unlock_user(request.uid);
    } else if (request.verb == ADMIN_FORGET_PROCESSES) {
        if (!request.slot)
            return EINVAL;
        empty_slot(TASKS, opaque(request.slot - 1));
        empty_slot(IOCTLS, opaque(request.slot - 1));
    } else {
        release_counters(&request);
        release_units(&request);
    }
    return 0;
}
