#include "tools/doctor/doctor.h"

#include "gate/features.h"
#include "gate/gate.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"

#include <spawn.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#define LSM_PATH "/sys/kernel/security/lsm"
#define LOCKDOWN_PATH "/sys/kernel/security/lockdown"
#define DRIVER_PATH "/sys/class/msr"
#define ALLOW_WRITES_PATH "/sys/module/msr/parameters/allow_writes"
#define MOUNT_SECURITYFS "mount -t securityfs securityfs /sys/kernel/security"

static void examine_features(struct findings *findings)
{
    AUTO(features_free) struct features features = features_find();
    struct utsname system = {0};

    uname(&system);
    if (!features.has_btf)
        found_warning(findings, "kernel", "mend what `btf` finds",
                      "without BTF, the features of Linux %s are unknown", system.release);
    else if (!features.lack_count)
        found_ok(findings, "kernel", "Linux %s has every feature that the gate needs",
                 system.release);
    for (size_t i = 0; i < features.lack_count; i++)
        found_failure(findings, features.has_btf ? "kernel" : "btf", features.lacks[i].fix, "%s",
                      features.lacks[i].message);
    if (features.has_btf)
        found_ok(findings, "btf", "the kernel describes its types");
}

static void examine_lsm(struct findings *findings)
{
    AUTO_FREE char *active = file_first_line(LSM_PATH);

    if (!active) {
        found_warning(findings, "lsm", MOUNT_SECURITYFS, "cannot read " LSM_PATH ": %m");
        return;
    }
    AUTO_FREE char *list = xasprintf(",%s,", active);
    AUTO_FREE char *fix = xasprintf("add lsm=%s,bpf to the kernel's command line and reboot; "
                                    "the kernel needs CONFIG_BPF_LSM=y",
                                    active);
    if (strstr(list, ",bpf,"))
        found_ok(findings, "lsm", "bpf is among the active security modules");
    else
        found_failure(findings, "lsm", fix, "bpf is not among the active security modules (%s)",
                      active);
}

static bool module_is_installed(void)
{
    char *const arguments[] = {"/sbin/modprobe", "--dry-run", "--quiet", "msr", NULL};
    int status;
    pid_t child;

    return posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ) == 0 &&
           waitpid(child, &status, 0) == child && status == 0;
}

static void examine_module(struct findings *findings)
{
    if (access(DRIVER_PATH, F_OK) == 0)
        found_ok(findings, "module", "the msr driver is loaded");
    else if (gate_is_loaded())
        found_failure(findings, "module", "modprobe msr && msrgate hotplug",
                      "the msr driver was removed");
    else if (module_is_installed())
        found_ok(findings, "module", "the msr driver is installed, and `msrgate load` loads it");
    else
        found_failure(findings, "module",
                      "install kmod and the running kernel's modules (CONFIG_X86_MSR)",
                      "modprobe finds no msr driver");
}

static void examine_lockdown(struct findings *findings)
{
    AUTO_FREE char *levels = file_first_line(LOCKDOWN_PATH);
    const char *fix = "boot without lockdown= on the kernel's command line, and with Secure Boot "
                      "off if your kernel ties lockdown to it";

    if (!levels && access(LSM_PATH, F_OK))
        found_warning(findings, "lockdown", MOUNT_SECURITYFS, "cannot read " LOCKDOWN_PATH);
    else if (!levels || strstr(levels, "[none]"))
        found_ok(findings, "lockdown", "the kernel is not locked down");
    else if (strstr(levels, "[integrity]"))
        found_warning(findings, "lockdown", fix,
                      "lockdown=integrity: reads work, but every write fails with EPERM, "
                      "root's too");
    else
        found_failure(findings, "lockdown", fix,
                      "lockdown=confidentiality: BPF programs may not read the kernel's memory, "
                      "and every write fails with EPERM");
}

static void examine_allow_writes(struct findings *findings)
{
    AUTO_FREE char *setting = file_first_line(ALLOW_WRITES_PATH);

    if (!setting && errno == EACCES)
        found_ok(findings, "allow-writes", "not checked: only root can read msr.allow_writes");
    else if (!setting)
        found_ok(findings, "allow-writes", "not checked: the msr driver is not loaded");
    else if (strcmp(setting, "on") == 0)
        found_ok(findings, "allow-writes", "msr.allow_writes is on");
    else if (strcmp(setting, "off") == 0)
        found_warning(findings, "allow-writes",
                      "if that is not meant, take it off the kernel's command line or out of "
                      "/etc/modprobe.d, and reboot",
                      "msr.allow_writes is off: every write fails with EPERM, root's too");
    else
        found_warning(findings, "allow-writes",
                      "touch /etc/msrgate/quiet-writes && udevadm trigger /sys/module/msr",
                      "writes work, but the kernel logs a warning about them every 30 seconds");
}

void examine_msr_safe(struct findings *findings)
{
    if (access("/sys/module/msr_safe", F_OK))
        found_ok(findings, "msr-safe", "msr-safe is not loaded");
    else
        found_warning(findings, "msr-safe",
                      "move its allowlist into the policy, then rmmod msr_safe && msrgate hotplug",
                      "msr-safe is loaded: its devices follow its own allowlist, not the policy");
}

void examine_kernel(struct findings *findings)
{
    examine_features(findings);
    examine_lsm(findings);
    examine_module(findings);
    examine_lockdown(findings);
    examine_allow_writes(findings);
}
