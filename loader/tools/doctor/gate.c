/* The gate and the device nodes. */
#include "tools/doctor/doctor.h"

#include "gate/acl.h"
#include "gate/gate.h"
#include "policy/policy.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"

#include <sys/stat.h>

void examine_gate(struct findings *findings, const struct plan *plan, int plan_error)
{
    if (plan_error == -ENOENT && access(DEFAULT_POLICY_PATH, F_OK))
        found_warning(findings, "gate",
                      "as root, write " DEFAULT_POLICY_PATH " and run `msrgate load`, or run "
                      "`msrgate load --group GROUP`",
                      "no gate is loaded and there is no policy, so nothing is granted");
    else if (plan_error == -ENOENT)
        found_failure(findings, "gate", "as root, run `msrgate load`, which names any fault",
                      DEFAULT_POLICY_PATH " is not in force");
    else if (plan_error == -ESTALE)
        found_failure(findings, "gate",
                      "make /run writable, with room to spare, then run `msrgate status` as root",
                      LIVE_PLAN_PATH " is out of date, so users cannot see what is granted");
    else if (plan_error)
        found_failure(findings, "gate", "use the msrgate that loaded the gate",
                      "cannot read " LIVE_PLAN_PATH);
    else if (geteuid() == 0 && access(PINS_IN_FORCE, F_OK))
        found_failure(findings, "gate",
                      "end the users' processes that hold the device, then run `msrgate load`",
                      "the gate's pins are gone from " PIN_ROOT
                      ", so descriptors that are open may be unconfined");
    else if (!*plan->source)
        found_failure(findings, "gate", "as root, run `msrgate load` or `msrgate unload`",
                      "the gate is closed, and refuses everything");
    else
        found_ok(findings, "gate", "in force: %s", plan->source);
}

static bool is_open_to_others(const char *path)
{
    struct stat node;

    return stat(path, &node) == 0 &&
           (node.st_uid != 0 || node.st_mode & S_IRWXO || (node.st_gid && node.st_mode & S_IRWXG));
}

void examine_nodes(struct findings *findings, const struct plan *plan)
{
    AUTO(admissions_free) struct admissions admissions = admissions_of(plan);
    struct cpuset online = {0}, shut = {0}, open = {0};

    cpuset_read("online", &online);
    FOR_EACH_CPU (cpu, &online) {
        AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);

        if (!acl_admits(path, &admissions, cpu))
            cpuset_add(&shut, cpu);
        if (is_open_to_others(path))
            cpuset_add(&open, cpu);
    }
    AUTO_FREE char *shut_list = cpuset_format(&shut);
    AUTO_FREE char *open_list = cpuset_format(&open);
    if (cpuset_count(&shut))
        found_failure(findings, "nodes", "as root, run `msrgate hotplug`",
                      "the nodes of CPUs %s keep out users whom the policy grants", shut_list);
    if (cpuset_count(&open))
        found_warning(findings, "nodes",
                      "remove the udev rule or script that sets their owner, group or mode",
                      "the nodes of CPUs %s are open to others than root and the granted; "
                      "without the gate, any program of theirs with cap_sys_rawio is unconfined",
                      open_list);
    if (!cpuset_count(&shut) && !cpuset_count(&open))
        found_ok(findings, "nodes", "the nodes' permissions match the grants");
}
