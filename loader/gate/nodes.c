/* The device nodes. Their ACLs admit only granted users and groups, which is a second protection
 * besides the gate. Each node also gets a link named msr_safe, because some tools try that name
 * first. */
#include "gate/internal.h"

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
#define MSR_SAFE_MODULE "/sys/module/msr_safe"

static void free_acl(acl_t *acl)
{
    if (*acl)
        acl_free(*acl);
}

static acl_t saved_acl(const char *path)
{
    char text[MAX_ACL_TEXT + 1] = "";

    return getxattr(path, ORIGINAL_ACL, text, MAX_ACL_TEXT) < 0 ? NULL : acl_from_text(text);
}

static acl_t original_acl(const char *path)
{
    acl_t acl = saved_acl(path);

    if (acl || errno != ENODATA)
        return acl;
    AUTO(free_acl) acl_t present = acl_get_file(path, ACL_TYPE_ACCESS);
    char *text = present ? acl_to_any_text(present, NULL, ',', TEXT_NUMERIC_IDS) : NULL;
    if (!text)
        return NULL;
    int failed = setxattr(path, ORIGINAL_ACL, text, strlen(text), 0);
    acl_free(text);
    return failed ? NULL : saved_acl(path);
}

static acl_entry_t find_entry(acl_t acl, acl_tag_t wanted_tag, id_t wanted_id)
{
    acl_entry_t entry;

    for (int which = ACL_FIRST_ENTRY; acl_get_entry(acl, which, &entry) == 1;
         which = ACL_NEXT_ENTRY) {
        acl_tag_t tag;

        if (acl_get_tag_type(entry, &tag) || tag != wanted_tag)
            continue;
        id_t *id = acl_get_qualifier(entry);
        bool same = id && *id == wanted_id;
        acl_free(id);
        if (same)
            return entry;
    }
    return NULL;
}

static int admit(acl_t *acl, const struct plan_grant *grant)
{
    acl_tag_t tag = grant->kind == SUBJECT_GROUP ? ACL_GROUP : ACL_USER;
    acl_entry_t entry = find_entry(*acl, tag, grant->id);
    acl_permset_t permissions;

    if (!entry && (acl_create_entry(acl, &entry) || acl_set_tag_type(entry, tag) ||
                   acl_set_qualifier(entry, &grant->id)))
        return -1;
    /* Even a read-only grant gets write permission on the node, because likwid and PCM always open
     * it for writing. */
    return acl_get_permset(entry, &permissions) || acl_add_perm(permissions, ACL_READ) ||
           acl_add_perm(permissions, ACL_WRITE);
}

static int set_permissions(const struct plan *plan, unsigned cpu, const char *path)
{
    AUTO(free_acl) acl_t acl = original_acl(path);

    if (!acl)
        return -1;
    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_binding *binding = &plan->bindings[i];
        const struct plan_grant *grant = grant_of(plan, binding);

        if (grant->id != SELF_TEST_UID && cpuset_has(&binding->cpus, cpu) &&
            (admit(&acl, grant) || acl_calc_mask(&acl)))
            return -1;
    }
    return acl_set_file(path, ACL_TYPE_ACCESS, acl);
}

/* Removes the msr_safe link. A device node of that name belongs to the real msr-safe, and stays. */
static int remove_alias(unsigned cpu)
{
    AUTO_FREE char *alias = xasprintf(ALIAS_FORMAT, cpu);
    char target[sizeof(ALIAS_TARGET) + 1] = "";

    if (readlink(alias, target, sizeof(target) - 1) < 0 || strcmp(target, ALIAS_TARGET) != 0)
        return 0;
    if (unlink(alias))
        return system_failure("cannot remove %s", alias);
    /* If the CPU has gone offline, the link may have been all that was left in its directory. */
    *strrchr(alias, '/') = '\0';
    rmdir(alias);
    return 0;
}

static int open_node(const struct plan *plan, unsigned cpu)
{
    AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO_FREE char *alias = xasprintf(ALIAS_FORMAT, cpu);

    /* A CPU may go offline, and the module may be removed, at any time. */
    if (set_permissions(plan, cpu, path))
        return errno == ENOENT ? 0 : system_failure("cannot set the ACL of %s", path);
    if (access(MSR_SAFE_MODULE, F_OK) == 0)
        return remove_alias(cpu);
    if (symlink(ALIAS_TARGET, alias) && errno != EEXIST && errno != ENOENT)
        return system_failure("cannot make %s", alias);
    return 0;
}

static int open_nodes(const struct plan *plan)
{
    struct cpuset online;
    int error = cpuset_read("online", &online);

    if (error)
        return error;
    FOR_EACH_CPU (cpu, &online) {
        int failed = open_node(plan, cpu);

        error = error ? error : failed;
    }
    return error;
}

static int restore_node(unsigned cpu)
{
    AUTO_FREE char *path = xasprintf(MSR_NODE_FORMAT, cpu);
    AUTO(free_acl) acl_t acl = saved_acl(path);

    if (acl && (acl_set_file(path, ACL_TYPE_ACCESS, acl) || removexattr(path, ORIGINAL_ACL)))
        return system_failure("cannot restore the permissions of %s", path);
    return remove_alias(cpu);
}

int nodes_restore(void)
{
    struct cpuset possible;
    int error = cpuset_read("possible", &possible);

    if (error)
        return error;
    FOR_EACH_CPU (cpu, &possible) {
        int failed = restore_node(cpu);

        error = error ? error : failed;
    }
    return error;
}

int gate_match_nodes(const struct gate *gate)
{
    return gate->state->closing ? nodes_restore() : open_nodes(&gate->plan);
}
