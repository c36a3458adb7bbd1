/* The device nodes. Their ACLs admit only granted users and groups, which is a second protection
 * besides the gate. Each node also gets a link named msr_safe, because some tools try that name
 * first. */
#include "gate/internal.h"

#include "gate/acl.h"
#include "gate/msr_safe_files.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"
#include "util/report.h"

#include <acl/libacl.h>
#include <string.h>
#include <sys/xattr.h>

/* A node's ACL from before the gate was loaded is saved in this extended attribute of the node. A
 * CPU that comes back online gets a new node without the attribute, so it never inherits a stale
 * ACL. */
#define ORIGINAL_ACL "trusted.msrgate.acl"
#define MAX_ACL_TEXT 4096
#define ALIAS_FORMAT MSR_NODE_FORMAT "_safe"
#define ALIAS_TARGET "msr"

static void free_acl(acl_t *acl)
{
    if (*acl)
        acl_free(*acl);
}

static int read_saved_acl(const char *path, struct acl *acl)
{
    char text[MAX_ACL_TEXT + 1] = "";

    return getxattr(path, ORIGINAL_ACL, text, MAX_ACL_TEXT) < 0 ? -1 : acl_parse(text, acl);
}

static int save_acl(const char *path)
{
    AUTO(free_acl) acl_t present = acl_get_file(path, ACL_TYPE_ACCESS);
    char *text = present ? acl_to_any_text(present, NULL, ',', TEXT_NUMERIC_IDS) : NULL;

    if (!text)
        return -1;
    int failed = setxattr(path, ORIGINAL_ACL, text, strlen(text), 0);
    acl_free(text);
    return failed;
}

static int set_permissions(const struct admissions *admissions, unsigned cpu, const char *path)
{
    AUTO(acl_release) struct acl original = {0};

    if (read_saved_acl(path, &original) &&
        (errno != ENODATA || save_acl(path) || read_saved_acl(path, &original)))
        return -1;
    AUTO(acl_release) struct acl acl = acl_admitting(&original, admissions, cpu);

    return acl_is_set(path, &acl) ? 0 : acl_store(path, &acl);
}

static bool is_our_alias(const char *alias)
{
    char target[sizeof(ALIAS_TARGET) + 1] = "";

    return readlink(alias, target, sizeof(target) - 1) >= 0 && strcmp(target, ALIAS_TARGET) == 0;
}

/* Removes the msr_safe link. A device node of that name belongs to the real msr-safe, and stays. */
static int remove_alias(unsigned cpu)
{
    AUTO_FREE char *alias = xasprintf(ALIAS_FORMAT, cpu);

    if (!is_our_alias(alias))
        return 0;
    if (unlink(alias))
        return system_failure("cannot remove %s", alias);
    /* If the CPU has gone offline, the link may have been all that was left in its directory. */
    *strrchr(alias, '/') = '\0';
    rmdir(alias);
    return 0;
}

static int open_node(const struct admissions *admissions, unsigned cpu)
{
    AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO_FREE char *alias = xasprintf(ALIAS_FORMAT, cpu);

    /* A CPU may go offline, and the module may be removed, at any time. */
    if (set_permissions(admissions, cpu, path)) {
        if (errno == E2BIG)
            return failure(-E2BIG,
                           "the ACL of %s stays as it was: with the entries that the node had "
                           "before the gate, it would have more than the kernel's limit of %zu",
                           path, MAX_ACL_ENTRIES);
        return errno == ENOENT ? 0 : system_failure("cannot set the ACL of %s", path);
    }
    if (msr_safe_is_loaded())
        return remove_alias(cpu);
    if (symlink(ALIAS_TARGET, alias) && errno != EEXIST && errno != ENOENT)
        return system_failure("cannot make %s", alias);
    return 0;
}

static int open_nodes(const struct plan *plan)
{
    AUTO(admissions_free) struct admissions admissions = admissions_of(plan);
    struct cpuset online;
    int error = cpuset_read("online", &online);

    if (error)
        return error;
    msr_safe_files_update(plan);
    FOR_EACH_CPU (cpu, &online) {
        int failed = open_node(&admissions, cpu);

        error = error ? error : failed;
    }
    return error;
}

static bool node_is_wrong(const struct admissions *admissions, unsigned cpu)
{
    AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO_FREE char *alias = xasprintf(ALIAS_FORMAT, cpu);
    AUTO(acl_release) struct acl original = {0};

    if (read_saved_acl(path, &original))
        return errno != ENOENT;
    AUTO(acl_release) struct acl acl = acl_admitting(&original, admissions, cpu);

    if (!acl_is_set(path, &acl))
        return true;
    return msr_safe_is_loaded() ? is_our_alias(alias) : access(alias, F_OK) != 0;
}

int gate_wrong_nodes(const struct gate *gate, struct cpuset *wrong)
{
    AUTO(admissions_free) struct admissions admissions = admissions_of(&gate->plan);
    struct cpuset online = {0};
    int error = cpuset_read("online", &online);

    *wrong = (struct cpuset){0};
    FOR_EACH_CPU (cpu, &online) {
        if (node_is_wrong(&admissions, cpu))
            cpuset_add(wrong, cpu);
    }
    return error;
}

static int restore_node(unsigned cpu)
{
    AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO(acl_release) struct acl acl = {0};

    if (read_saved_acl(path, &acl) == 0 &&
        (acl_store(path, &acl) || removexattr(path, ORIGINAL_ACL)))
        return system_failure("cannot restore the permissions of %s", path);
    return remove_alias(cpu);
}

int nodes_restore(void)
{
    struct cpuset possible;
    int error = cpuset_read("possible", &possible);

    if (error)
        return error;
    error = msr_safe_files_remove();
    FOR_EACH_CPU (cpu, &possible) {
        int failed = restore_node(cpu);

        error = error ? error : failed;
    }
    return error;
}

int gate_check_nodes(const struct gate *gate, const struct plan *next)
{
    if (next->binding_count <= MAX_ADMITTED)
        return 0;
    size_t most = most_admitted(next, gate->cpu_count);

    /* An earlier release may have put too many in force, and that must not keep any of them there.
     */
    if (most <= MAX_ADMITTED || most <= most_admitted(&gate->plan, gate->cpu_count))
        return 0;
    return failure(-E2BIG,
                   "the policy in force stays: %zu users and groups would be granted one CPU, and "
                   "its node's ACL has room for %zu; grant a group in place of its members",
                   most, MAX_ADMITTED);
}

int gate_match_nodes(const struct gate *gate)
{
    return gate->state->closing ? nodes_restore() : open_nodes(&gate->plan);
}
