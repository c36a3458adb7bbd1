/* An item of `grants`. */
#include "policy/sections.h"

#include "util/cgroup.h"
#include "util/memory.h"

#include <string.h>

#define MAX_PROFILES 64

static void read_cgroup(struct reader *reader, const struct node *node, bool is_service,
                        struct policy_grant *grant)
{
    const char *text = field_text(reader, node);
    const char *fault =
        text ? (is_service ? cgroup_of_service : cgroup_parse)(text, grant->cgroup) : NULL;

    if (fault)
        field_fault(reader, node, "'%.64s' %s", text, fault);
}

static void read_subject(struct reader *reader, const struct node *node, struct policy_grant *grant)
{
    const struct node *group = node_member(node, "group"), *user = node_member(node, "user");
    const struct node *cgroup = node_member(node, "cgroup"),
                      *service = node_member(node, "service");

    if (group ? user != NULL : !user && !cgroup && !service) {
        field_fault(reader, node, "a grant needs exactly one of 'group' and 'user'%s",
                    group ? "" : ", or else a 'cgroup' or a 'service'");
        return;
    }
    if (cgroup && service)
        field_fault(reader, node, "a grant takes only one of 'cgroup' and 'service'");
    else
        read_cgroup(reader, service ?: cgroup, service, grant);
    if (group || user) {
        grant->kind = group ? SUBJECT_GROUP : SUBJECT_USER;
        grant->subject = field_account(reader, group ? group : user);
        return;
    }
    grant->kind = SUBJECT_CGROUP;
    grant->subject = xstrdup(grant->cgroup);
    if (cgroup_is_for_logins(grant->cgroup))
        warning_at(reader->path, node->line, OPEN_CGROUP_WARNING, grant->cgroup);
}

static struct cpuset read_cpus(struct reader *reader, const struct node *node)
{
    if (!node || (node->text && strcasecmp(node->text, "all") == 0))
        return cpuset_all();

    struct node items = field_list(reader, node, MAX_CPUS);
    struct cpuset cpus = {0};

    if (node->count == 0 && items.count == 0)
        field_fault(reader, node, "names no CPU; leave it out to grant all");
    FOR_EACH_CHILD (item, &items) {
        const char *text = field_text(reader, item);
        struct cpuset part = {0};

        if (text && cpuset_parse(text, &part))
            field_fault(reader, item, "'%.64s' is not a list of CPUs below %d, such as 0-3,8", text,
                        MAX_CPUS);
        cpus = cpuset_union(&cpus, &part);
    }
    return cpus;
}

void read_profile_names(struct reader *reader, const struct node *parent,
                        struct policy_name **names, size_t *count)
{
    struct node items = field_list(reader, node_member(parent, "profiles"), MAX_PROFILES);

    FOR_EACH_CHILD (item, &items)
        if (field_text(reader, item))
            *APPEND(*names, *count) =
                (struct policy_name){reader->path, item->line, xstrdup(item->text)};
}

void read_grant(struct reader *reader, const struct node *node, struct policy_grant *grant)
{
    grant->file = reader->path;
    grant->line = node->line;
    if (!field_map(reader, node, "a grant",
                   WORDS("group", "user", "cgroup", "service", "optional", "when", "cpus",
                         "reserve", "profiles", "allowlist", "unsafe", "registers")))
        return;
    read_subject(reader, node, grant);
    field_flag(reader, node_member(node, "optional"), &grant->optional);
    read_when(reader, node_member(node, "when"), &grant->when);
    grant->cpus = read_cpus(reader, node_member(node, "cpus"));
    field_flag(reader, node_member(node, "reserve"), &grant->reserve);
    read_profile_names(reader, node, &grant->profiles, &grant->profile_count);

    const char *allowlist = field_text(reader, node_member(node, "allowlist"));

    if (allowlist)
        grant->allowlist_path = path_beside(reader->path, allowlist);
    field_flag(reader, node_member(node, "unsafe"), &grant->unsafe);
    read_rules(reader, node, &grant->rules, &grant->rule_count);
    if (reader->status || allowlist)
        return;
    if (grant->unsafe)
        warning_at(reader->path, node->line,
                   "a grant's 'unsafe' covers only its allowlist; mark each rule that needs it");
    if (!grant->profile_count && !grant->rule_count)
        warning_at(reader->path, node->line, "this grant lists no profile, allowlist or register");
}
