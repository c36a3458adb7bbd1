#include "report/caller.h"

#include "cpu/probe/probe.h"
#include "gate/plan_file.h"
#include "util/ask.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <string.h>

/* A negative errno if none opens. Any other says more than the EACCES of a CPU with no grant. */
static int open_first_device(const struct cpuset *online, unsigned *first_cpu)
{
    int error = -EACCES;

    FOR_EACH_CPU (cpu, online) {
        int fd = msr_open(cpu, OPEN_TO_ASK);

        if (fd >= 0) {
            *first_cpu = cpu;
            return fd;
        }
        error = error == -EACCES ? fd : error;
    }
    return error;
}

static void ask_cgroup(int fd, char path[CGROUP_PATH_SIZE])
{
    size_t length = 0;

    for (int byte; length < CGROUP_PATH_SIZE - 1 && (byte = msr_ask(fd, ASK_CGROUP, length)) > 0;)
        path[length++] = (char)byte;
    if (length > 1 && path[length - 1] == '/')
        length--;
    path[length] = '\0';
}

/* In a namespace, the ids and the control group that a confined process sees are not those that
 * grants name. Of its groups, this finds only the granted ones. */
static struct identity identity_at_gate(int fd, uint32_t uid, const struct plan *plan)
{
    struct identity who = {.uid = uid, .confined_root = uid == 0};

    ask_cgroup(fd, who.cgroup);
    for (size_t i = 0; i < plan->grant_count; i++) {
        const struct plan_grant *grant = &plan->grants[i];

        if (grant->kind == SUBJECT_GROUP && msr_ask(fd, ASK_IN_GROUP, grant->id) == 1)
            *APPEND(who.groups, who.group_count) = grant->id;
    }
    return who;
}

static int ask_about_caller(int fd, struct caller *caller)
{
    struct trial_result result;
    int error = ask_trial(fd, (struct trial){.operation = OP_READ}, &result);

    if (error == -ENOTTY) {
        caller->confined = false;
        return 0;
    }
    if (error) {
        report_errno(error, "the gate does not answer");
        return error;
    }
    identity_free(&caller->who);
    caller->who = identity_at_gate(fd, result.uid, &caller->in_force.plan);
    caller->locked_out = result.verdict.reason == REASON_LOCKED_OUT;
    return 0;
}

struct identity caller_identity(const struct plan *plan)
{
    struct trial_result result;
    struct cpuset online;
    unsigned cpu;

    if (!process_is_in_disguise() || access(ANSWERS_PATH, F_OK) || cpuset_read("online", &online))
        return identity_of_self();
    AUTO_CLOSE int fd = open_first_device(&online, &cpu);

    if (fd < 0 || ask_trial(fd, (struct trial){.operation = OP_READ}, &result))
        return identity_of_self();
    return identity_at_gate(fd, result.uid, plan);
}

int caller_open(struct caller *caller)
{
    struct plan *plan = &caller->in_force.plan;
    int error = plan_load(LIVE_PLAN_PATH, plan);

    if (error == -ENOENT)
        return failure(error, "no gate is loaded, so only root can use the msr device");
    error = error ?: machine_open(plan->cpu_id, &caller->in_force.machine);
    error = error ?: cpuset_read("online", &caller->online);
    if (error)
        return error;
    caller->who = identity_of_self();
    caller->confined = true;
    caller->gate_answers = access(ANSWERS_PATH, F_OK) == 0;

    AUTO_CLOSE int fd = open_first_device(&caller->online, &caller->first_cpu);

    if (fd < 0)
        caller->open_error = -fd;
    else if (caller->gate_answers)
        return ask_about_caller(fd, caller);
    else
        caller->confined = caller->who.uid != 0 && !plan_exempts(plan, caller->who.uid);
    return 0;
}

void caller_close(struct caller *caller)
{
    inspection_close(&caller->in_force);
    identity_free(&caller->who);
}

char *describe_open_error(unsigned cpu, int error)
{
    return xasprintf("cannot open " MSR_NODE_FORMAT ": %s; %s", cpu, strerror(error),
                     error == ENOENT || error == ENXIO ? "is that CPU online?"
                                                       : "see `msrgate doctor`");
}
