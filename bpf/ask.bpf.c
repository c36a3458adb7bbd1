/* Tells a confined user what the gate would say to an access. Nothing here allows one: the ioctl
 * that asks always fails. */
#include "bpf/ask.h"

#include "bpf/cgroups.h"
#include "bpf/counters.h"
#include "bpf/opener.h"
#include "bpf/outcome.h"

/* Fills in the policy's verdict, and returns whether it allows a write to a counter, whose role it
 * then fills in too. Not inlined, so that its stack is free again for foresee_claim. */
static __noinline bool try_policy(__u64 file, const struct access *access,
                                  struct trial_result *result, struct counter_write *write)
{
    struct query query = {0};
    struct policy_view view;

    if (!open_policy(&view))
        return false;
    start_query(&query, access, cred_of(file), if_recorded(file));
    const struct rule_cell *rule = search_grants(&view, &query);

    result->verdict = verdict_of(&view, rule, &query);
    if (rule && result->verdict.reason == REASON_ALLOWED && access->operation == OP_WRITE) {
        write->role = rule->role;
        write->counter = rule->counter;
        write->unit = rule->unit;
    }
    return write->role;
}

INLINE int answer_trial(__u64 file, __u32 cpu, __u64 argument)
{
    const struct cpu_hw_events *perf = bpf_per_cpu_ptr(&cpu_hw_events, cpu);
    struct trial_result result = {.verdict.reason = REASON_UNLISTED, .uid = opener_uid(file)};
    struct trial trial;

    if (bpf_probe_read_user(&trial, sizeof(trial), (void *)argument))
        return -EFAULT;
    if (!perf || trial.operation > OP_WRITE)
        return -EINVAL;
    const struct access access = {.value = trial.value,
                                  .msr = trial.msr,
                                  .cpu = (__u16)cpu,
                                  .uid = result.uid,
                                  .job = last_job_of(file),
                                  .operation = (__u8)trial.operation,
                                  .value_trusted = true};
    struct counter_write write = {.value = trial.value,
                                  .kernel_counters = counters_in_use(perf),
                                  .writer = owner_for(&access) + 1};

    if (is_locked_out(result.uid))
        result.verdict.reason = REASON_LOCKED_OUT;
    else if (try_policy(file, &access, &result, &write))
        foresee_claim(cpu, &write, &result.verdict);

    const __u64 byte = opaque(trial.byte);

    return byte < sizeof(result) ? -(ANSWER_BASE + ((const __u8 *)&result)[byte]) : -EINVAL;
}

static __noinline bool opener_is_in(__u64 file, __u32 gid)
{
    const struct access none = {0};
    struct query query = {0};

    start_query(&query, &none, cred_of(file), 0);
    return query.gid == gid || in_groups(query.groups, query.group_count, gid);
}

INLINE int answer_cgroup(__u64 file, __u64 position)
{
    const struct opener_cgroup *cgroup = cgroup_of(if_recorded(file));

    position = opaque(position);
    if (position >= CGROUP_PATH_SIZE)
        return -EINVAL;
    return -(ANSWER_BASE + (cgroup ? (__u8)cgroup->path[position] : 0));
}

SUBROUTINE int answer_about_opener(__u64 file, __u32 cpu, __u32 command, __u64 argument)
{
    if (command == ASK_TRIAL)
        return answer_trial(file, cpu, argument);
    if (command == ASK_CGROUP)
        return answer_cgroup(file, argument);
    return -(ANSWER_BASE + opener_is_in(file, (__u32)argument));
}
