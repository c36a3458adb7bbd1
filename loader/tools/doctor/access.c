#include "tools/doctor/doctor.h"

#include "compile/image.h"
#include "report/caller.h"
#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/seen.h"

#include <fcntl.h>
#include <string.h>

/* A binding that gives `who` a register on one of these CPUs, and that CPU. */
static const struct plan_binding *find_grant(const struct plan *plan, const struct identity *who,
                                             const struct cpuset *cpus, unsigned *cpu)
{
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        struct cpuset usable = cpuset_intersection(&binding->cpus, cpus);

        *cpu = cpuset_next(&usable, 0);
        if (*cpu < MAX_CPUS && binding_applies(plan, binding, who, *cpu) &&
            plan->rulesets[binding->ruleset].rule_count)
            return binding;
    }
    return NULL;
}

/* Reads one granted register, because that is the only way for a user to detect a lockout. */
static void try_grant(struct findings *findings, const struct plan *plan,
                      const struct plan_binding *binding, unsigned cpu, const char *user)
{
    uint32_t msr = plan->rules[plan->rulesets[binding->ruleset].first_rule].msr;
    const struct plan_grant *grant = grant_of(plan, binding);
    AUTO_FREE char *subject = describe_subject(plan, grant);
    AUTO_FREE char *unlock = xasprintf("ask root to run: msrgate unlock %s", user);
    AUTO_CLOSE int fd = msr_open(cpu, O_RDONLY);
    uint64_t value;

    if (fd == -ENFILE)
        found_failure(findings, "access", "end the processes that hold the device open",
                      "%s is granted access, but too many descriptors are open", user);
    else if (fd < 0)
        found_failure(findings, "access", "ask root to run `msrgate doctor` and `msrgate status`",
                      "%s is granted access, but cannot open " MSR_NODE_FORMAT ": %s", user, cpu,
                      strerror(-fd));
    else if (msr_read(fd, msr, &value) == -EACCES)
        found_failure(findings, "access", unlock, "a monitor has locked %s out", user);
    else
        found_ok(findings, "access", "%s has access by the grant to %s", user, subject);
}

/* NULL if there is none. */
static char *granted_groups(const struct plan *plan)
{
    AUTO(seen_free) void *seen = NULL;
    char *list = NULL;

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_grant *grant = grant_of(plan, &plan->bindings[i]);

        if (grant->kind != SUBJECT_GROUP || grant->cgroup[0])
            continue;
        AUTO_FREE char *name = account_name(SUBJECT_GROUP, grant->id);

        if (first_time(&seen, name))
            xappend(&list, ", ", "%s", name);
    }
    return list;
}

static void report_no_grant(struct findings *findings, const struct plan *plan, const char *user)
{
    AUTO_FREE char *groups = granted_groups(plan);
    AUTO_FREE char *join =
        xasprintf("ask root to run `usermod -aG GROUP %s`, then log in again", user);

    if (groups)
        found_failure(findings, "access", join, "%s is in none of the granted groups: %s", user,
                      groups);
    else
        found_failure(findings, "access", "ask root for a grant in the policy",
                      "nothing is granted to %s, or to any group", user);
}

/* One that names the user or their group says more than one for whoever is in its control group. */
static const struct plan_grant *find_grant_elsewhere(const struct plan *plan,
                                                     const struct identity *who)
{
    const struct plan_grant *found = NULL;

    for (size_t i = 0; i < plan->grant_count; i++) {
        if (grant_is_elsewhere(&plan->grants[i], who) && (!found || found->kind == SUBJECT_CGROUP))
            found = &plan->grants[i];
    }
    return found;
}

static void report_other_cgroup(struct findings *findings, const struct plan *plan,
                                const struct plan_grant *grant, const struct identity *who)
{
    AUTO_FREE char *why = describe_other_cgroup(plan, grant, who);

    found_failure(findings, "access", "run the tool inside that job, service or container", "%s",
                  why);
}

void examine_access(struct findings *findings, const struct plan *plan)
{
    AUTO(identity_free) struct identity now = caller_identity(plan);
    AUTO(identity_free) struct identity at_login = identity_of_user(now.uid);
    AUTO_FREE char *user = account_name(SUBJECT_USER, now.uid);
    struct cpuset online = {0}, all = cpuset_all();
    const struct plan_binding *binding;
    unsigned cpu;

    const struct plan_grant *elsewhere = find_grant_elsewhere(plan, &now);

    memcpy(at_login.cgroup, now.cgroup, sizeof(now.cgroup));
    cpuset_read("online", &online);
    if ((binding = find_grant(plan, &now, &online, &cpu))) {
        try_grant(findings, plan, binding, cpu, user);
    } else if ((binding = find_grant(plan, &at_login, &online, &cpu))) {
        AUTO_FREE char *group = account_name(SUBJECT_GROUP, grant_of(plan, binding)->id);
        AUTO_FREE char *fix = xasprintf("log out and in again, or run: newgrp %s", group);

        found_failure(findings, "access", fix,
                      "%s is in group %s, but has not logged in again since joining it", user,
                      group);
    } else if (find_grant(plan, &at_login, &all, &cpu)) {
        found_failure(findings, "access", "ask root to look at the grant's `cpus`",
                      "none of the CPUs granted to %s is online", user);
    } else {
        if (elsewhere)
            report_other_cgroup(findings, plan, elsewhere, &now);
        if (!elsewhere || elsewhere->kind == SUBJECT_CGROUP)
            report_no_grant(findings, plan, user);
    }
}
