/* The gate and the device nodes. */
#include "tools/doctor/doctor.h"

#include "gate/acl.h"
#include "gate/gate.h"
#include "gate/hidden_gate.h"
#include "gate/hooks.h"
#include "policy/policy.h"
#include "report/drift.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"

#include <sys/stat.h>

static void examine_hooks(struct findings *findings, const struct plan *plan, bool has_lock)
{
    const struct proof proof = has_lock ? hooks_prove() : hooks_prove_as_user();

    if (proof.state == HOOKS_FAIL)
        found_failure(findings, "gate", "as root, " HOOKS_FAIL_ADVICE,
                      "the kernel does not run the gate's hooks (%s), so descriptors that are open "
                      "may be unconfined",
                      proof.reason);
    else if (!*plan->source)
        found_failure(findings, "gate", "as root, run `msrgate load` or `msrgate unload`",
                      "the gate is closed, and refuses everything");
    else if (proof.miscalibrated)
        found_warning(findings, "gate", MISCALIBRATED_ADVICE, MISCALIBRATED);
    else if (proof.state == HOOKS_RUN)
        found_ok(findings, "gate", "in force: %s (%s)", plan->source, proof.reason);
    else
        found_ok(findings, "gate", "loaded: %s (not proved to run: %s)", plan->source,
                 proof.reason);
}

void examine_files(struct findings *findings, const struct plan *plan)
{
    AUTO(drift_free) struct drift drift = drift_find(plan);

    if (drift.fix)
        found_warning(findings, "files", drift.fix, "%s", drift.message);
    else if (drift.state != DRIFT_NO_FILES)
        found_ok(findings, "files", "%s", drift.message);
}

void examine_gate(struct findings *findings, const struct plan *plan, int plan_error)
{
    AUTO(gate_close) struct gate gate = {0};
    const bool has_lock = process_is_root() && gate_lock(&gate) == 0;
    const bool has_pins = access(PINS_IN_FORCE, F_OK) == 0;

    if (has_lock && !has_pins && find_hidden_gate() == -EXDEV)
        found_failure(findings, "gate", GATE_IS_HIDDEN_ADVICE, GATE_IS_HIDDEN);
    else if (plan_error == -ENOENT && has_pins)
        found_failure(findings, "gate", "as root, run `msrgate status`, which writes it again",
                      "a gate is loaded, but " LIVE_PLAN_PATH " is gone");
    else if (plan_error == -ENOENT && access(DEFAULT_POLICY_PATH, F_OK))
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
    else if (process_is_root() && !has_pins)
        found_failure(findings, "gate",
                      "end the users' processes that hold the device, then run `msrgate load`",
                      "the gate's pins are gone from " PIN_ROOT
                      ", so descriptors that are open may be unconfined");
    else
        examine_hooks(findings, plan, has_lock);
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
        if (is_open_to_others(path) && !cpuset_has(&admissions.everybody, cpu))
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
