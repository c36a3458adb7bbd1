/* Tells a confined user who has a counter, and what the gate would say to an access. Nothing here
 * allows one: the ioctl that asks always fails. */
#include "bpf/answers.h"
#include "bpf/busy.h"
#include "bpf/jobs.h"
#include "bpf/outcome.h"

INLINE int counter_state(__u32 cpu, __u32 asker, __u32 counter, const struct takeover_record *perf)
{
    const struct cpu_hw_events *events = bpf_per_cpu_ptr(&cpu_hw_events, cpu);
    struct cpu_record *record = map_at(&cpus, cpu);
    __u64 bit = 1ULL << counter;
    int flags = 0;

    if (!events || !record)
        return 0;
    __u32 owner = *owner_of(&record->claims, counter);
    if (owner == asker + 1)
        flags = COUNTER_YOURS | (perf->disturbed & bit ? COUNTER_DISTURBED : 0);
    else if (owner)
        flags = COUNTER_OTHER_USERS;
    if (counters_in_use(events) & bit)
        flags |= COUNTER_PERFS | (watchdog_counter(cpu) & bit ? COUNTER_WATCHDOGS : 0);
    return flags;
}

INLINE int unit_state(__u32 cpu, __u32 asker, __u32 unit)
{
    const struct domain *domain = domain_of(cpu, unit);
    int flags = 0;

    if (!domain)
        return 0;

    const struct unit_claim *claim = &domain->units[opaque(unit) % UNITS];

    if (claim->owner == asker + 1)
        flags = COUNTER_YOURS | (claim->disturbed ? COUNTER_DISTURBED : 0);
    else if (claim->owner)
        flags = COUNTER_OTHER_USERS;
    return flags |
           (claim->perf_events || (unit == UNIT_RDT && resctrl_is_mounted()) ? COUNTER_PERFS : 0);
}

/* `asker` is an owner. */
INLINE int answer_about_counters(__u32 cpu, __u32 asker, __u32 command, __u64 argument)
{
    struct takeover_record *perf = map_at(&takeovers, cpu);

    if (!perf)
        return -ENXIO;
    if (command == ASK_TAKEOVERS) {
        __sync_lock_test_and_set(&perf->counted, 0);
        return -(ANSWER_BASE + perf->counts[asker % TAKEOVER_BUCKETS] % ANSWER_LIMIT);
    }
    if (argument - FIRST_UNIT_COUNTER < UNITS)
        return -(ANSWER_BASE + unit_state(cpu, asker, (__u32)argument - FIRST_UNIT_COUNTER));
    if (argument >= 64 || !((ALL_GENERAL | ALL_FIXED) >> argument & 1))
        return -EINVAL;
    return -(ANSWER_BASE + counter_state(cpu, asker, (__u32)argument, perf));
}

/* Fills in `busy` if `claim` would refuse the write. Records nothing. */
INLINE void foresee_claim(__u32 cpu, const struct counter_write *write, struct verdict *busy)
{
    struct cpu_record *record = map_at(&cpus, cpu);

    if (role_is_of_box(write->role)) {
        claim_unit(cpu, write, busy, false);
    } else if (record) {
        const __u64 perfs = kernel_conflicts(write),
                    others = user_conflicts(&record->claims, write);

        if (perfs)
            *busy = busy_with_perf(cpu, perfs);
        else if (others)
            name_owner(busy, &record->claims, others);
    }
}

/* Fills in the verdict on the query's access. */
INLINE void try_access(const struct policy_view *view, struct query *query,
                       const struct cpu_hw_events *perf, struct verdict *verdict)
{
    const struct access *access = &query->access;

    if (is_locked_out(access->uid)) {
        verdict->reason = REASON_LOCKED_OUT;
        return;
    }
    const struct rule_cell *rule = search_grants(view, query);

    *verdict = verdict_of(view, rule, query);
    if (!rule || !rule->role || verdict->reason != REASON_ALLOWED || access->operation != OP_WRITE)
        return;
    const struct counter_write write = {.value = access->value,
                                        .kernel_counters = counters_in_use(perf),
                                        .writer = owner_for(access) + 1,
                                        .role = rule->role,
                                        .counter = rule->counter,
                                        .unit = rule->unit};

    foresee_claim(access->cpu, &write, verdict);
}

INLINE int answer_trial(const struct policy_view *view, struct query *query, __u64 argument)
{
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, query->access.cpu);
    struct trial_result result = {.uid = query->access.uid};
    struct trial trial;

    if (bpf_probe_read_user(&trial, sizeof(trial), (void *)argument))
        return -EFAULT;
    if (!perf || trial.operation > OP_WRITE)
        return -EINVAL;
    query->access.value = trial.value;
    query->access.value_trusted = true;
    query->access.msr = trial.msr;
    query->access.operation = (__u8)trial.operation;
    try_access(view, query, perf, &result.verdict);

    const __u64 byte = opaque(trial.byte);

    return byte < sizeof(result) ? -(ANSWER_BASE + ((const __u8 *)&result)[byte]) : -EINVAL;
}

INLINE int answer_cgroup(const struct opener_cgroup *cgroup, __u64 position)
{
    position = opaque(position);
    if (position >= CGROUP_PATH_SIZE)
        return -EINVAL;
    return -(ANSWER_BASE + (cgroup ? (__u8)cgroup->path[position] : 0));
}

SUBROUTINE int answer(__u64 file, const struct access *asker, __u32 command, __u64 argument)
{
    struct policy_view view;
    struct query query;

    if (command == ASK_CGROUP)
        return answer_cgroup(cgroup_of(find_file_record(file) ? file : 0), argument);
    if (!asker || !open_policy(&view))
        return -EINVAL;
    start_query_through(&view, &query, asker, file);
    if (command == ASK_IN_GROUP)
        return -(ANSWER_BASE + in_group(&query, (__u32)argument));
    if (command == ASK_TRIAL)
        return answer_trial(&view, &query, argument);
    return answer_about_counters(asker->cpu, owner_for(&query.access), command, argument);
}
