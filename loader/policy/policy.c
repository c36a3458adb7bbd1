#include "policy/policy.h"

#include "policy/allowlist.h"
#include "policy/sections.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>

#define POLICY_VERSION 1
#define MAX_PROFILE_LIST 255 /* letters after --profile */

/* If the file is for another version, only that is reported, and not its unknown keys. */
static bool version_is_foreign(struct reader *reader, const struct node *root)
{
    const struct node *node = node_member(root, "version");
    uint64_t version = POLICY_VERSION;

    if (!field_number(reader, node, UINT32_MAX, &version) || version == POLICY_VERSION)
        return false;
    field_fault(reader, node, "this msrgate reads version %d, not %s", POLICY_VERSION, node->text);
    return true;
}

static bool asks_for_pause(struct reader *reader, const struct node *node)
{
    enum {
        KEEP,
        PAUSE
    };
    unsigned choice = KEEP;

    field_word(reader, node, WORDS("keep", "pause"), &choice);
    return choice == PAUSE;
}

static void read_document(struct reader *reader, const struct node *root, struct policy *policy)
{
    if (root->text && !*root->text) {
        field_fault(reader, root, "the policy is empty; 'version: 1' alone grants nothing");
        return;
    }
    if (version_is_foreign(reader, root) ||
        !field_map(reader, root, "a policy",
                   WORDS("version", "watchdog", "audit", "grants", "monitors", "exempt")))
        return;
    field_required(reader, root, "version");
    policy->pause_watchdog = asks_for_pause(reader, node_member(root, "watchdog"));

    unsigned audit = 0;

    field_word(reader, node_member(root, "audit"), WORDS("refusals", "writes"), &audit);
    policy->audit_writes = audit;

    struct node grants = field_list(reader, node_member(root, "grants"), MAX_GRANTS);

    FOR_EACH_CHILD (item, &grants)
        read_grant(reader, item, APPEND(policy->grants, policy->grant_count));
    read_monitors(reader, node_member(root, "monitors"), policy);

    struct node exempt = field_list(reader, node_member(root, "exempt"), MAX_EXEMPT);

    FOR_EACH_CHILD (item, &exempt)
        *APPEND(policy->exempt, policy->exempt_count) =
            (struct policy_name){reader->path, item->line, field_account(reader, item)};
}

int policy_parse(const char *path, const char *data, size_t size, struct policy *policy)
{
    AUTO(tree_free) struct node root = {0};
    struct reader reader = {.path = path, .status = tree_parse(path, data, size, &root)};

    *policy = (struct policy){.path = xstrdup(path)};
    reader.path = *APPEND(policy->files, policy->file_count) = xstrdup(path);
    if (!reader.status)
        read_document(&reader, &root, policy);
    return reader.status;
}

static int read_allowlist(const char *policy_path, enum trust trust, struct policy_grant *grant)
{
    const char *path = grant->allowlist_path;
    AUTO_FREE char *data = NULL;
    size_t size = 0;

    if (source_read(path, trust, MAX_ALLOWLIST_BYTES, &data, &size))
        return error_at(policy_path, grant->line, "this grant's allowlist cannot be used");
    return allowlist_parse(path, data, size, &grant->allowlist, &grant->allowlist_count);
}

static int read_allowlists(enum trust trust, struct policy *policy)
{
    size_t rule_count = 0;
    int status = 0;

    for (size_t i = 0; i < policy->grant_count; i++) {
        struct policy_grant *grant = &policy->grants[i];

        if (grant->allowlist_path && read_allowlist(policy->path, trust, grant))
            status = BAD_INPUT;
        rule_count += grant->rule_count + grant->allowlist_count;
        if (rule_count > MAX_POLICY_RULES)
            return error_at(policy->path, grant->line,
                            "this grant takes the policy past the limit of %u rules",
                            MAX_POLICY_RULES);
    }
    return status;
}

int policy_read(const char *path, enum trust trust, struct policy *policy)
{
    AUTO_FREE char *data = NULL;
    struct policy parsed;
    size_t size = 0;

    path = path ?: DEFAULT_POLICY_PATH;
    if (source_read(path, trust, MAX_YAML_BYTES, &data, &size))
        return BAD_INPUT;

    int status = policy_parse(path, data, size, &parsed);

    if (read_allowlists(trust, &parsed))
        status = BAD_INPUT;
    if (status)
        policy_free(&parsed);
    else
        *policy = parsed;
    return status;
}

int policy_for_group(const char *group, const char *profiles, struct policy *policy)
{
    if (profiles && strlen(profiles) > MAX_PROFILE_LIST)
        return failure(BAD_INPUT, "--profile takes at most %d letters", MAX_PROFILE_LIST);
    /* packaging/package-hook parses this text, to repeat the `load` after an upgrade. */
    *policy = (struct policy){.path = xasprintf("--group %s", group), .pause_watchdog = true};
    if (profiles)
        xappend(&policy->path, " ", "--profile %s", profiles);

    struct policy_grant *grant = APPEND(policy->grants, policy->grant_count);
    AUTO_FREE char *names = xstrdup(profiles ? profiles : "monitor");

    grant->file = policy->path;
    grant->kind = SUBJECT_GROUP;
    grant->subject = xstrdup(group);
    grant->cpus = cpuset_all();
    for (char *rest = names; rest;)
        APPEND(grant->profiles, grant->profile_count)->name = xstrdup(strsep(&rest, ","));
    return 0;
}

static void free_names(struct policy_name *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(names[i].name);
    free(names);
}

static void free_grant(struct policy_grant *grant)
{
    for (size_t i = 0; i < grant->rule_count; i++) {
        free(grant->rules[i].reg.name);
        free(grant->rules[i].bounds);
    }
    free_names(grant->profiles, grant->profile_count);
    free(grant->rules);
    free(grant->subject);
    free(grant->allowlist_path);
    free(grant->allowlist);
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        free_grant(&policy->grants[i]);
    for (size_t i = 0; i < policy->monitor_count; i++) {
        free(policy->monitors[i].register_name);
        free(policy->monitors[i].user_name);
    }
    free_names(policy->exempt, policy->exempt_count);
    for (size_t i = 0; i < policy->file_count; i++)
        free(policy->files[i]);
    free(policy->files);
    free(policy->grants);
    free(policy->monitors);
    free(policy->path);
    *policy = (struct policy){0};
}
