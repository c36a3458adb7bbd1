#include "policy/document.h"

#include "policy/profiles.h"
#include "policy/sections.h"
#include "util/cleanup.h"
#include "util/memory.h"

#define POLICY_VERSION 1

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

/* Returns whether the files so far choose the second word. The first is the default. */
static bool read_setting(struct reader *reader, const struct node *node, const char *const *words,
                         struct setting *setting)
{
    unsigned choice = 0;

    if (!field_word(reader, node, words, &choice))
        return setting->choice;
    if (!setting->place.file)
        *setting = (struct setting){choice, {reader->path, node->line}};
    else if (choice != setting->choice)
        field_fault(reader, node, "'%s' here, but '%s' at %s:%u", words[choice],
                    words[setting->choice], setting->place.file, setting->place.line);
    return setting->choice;
}

static void read_lists(struct reader *reader, const struct node *root, struct policy *policy)
{
    read_profiles(reader, node_member(root, "profiles"), policy);

    struct node grants = field_list(reader, node_member(root, "grants"), MAX_GRANTS);

    FOR_EACH_CHILD (item, &grants) {
        if (!has_room(reader, item, policy->grant_count, MAX_GRANTS, "grants"))
            break;
        read_grant(reader, item, APPEND(policy->grants, policy->grant_count));
    }
    read_monitors(reader, node_member(root, "monitors"), policy);

    struct node exempt = field_list(reader, node_member(root, "exempt"), MAX_EXEMPT);

    FOR_EACH_CHILD (item, &exempt) {
        if (!has_room(reader, item, policy->exempt_count, MAX_EXEMPT, "exempt users"))
            break;
        *APPEND(policy->exempt, policy->exempt_count) =
            (struct policy_name){reader->path, item->line, field_account(reader, item)};
    }
}

static void read_document(struct reader *reader, enum document_kind kind, const struct node *root,
                          struct assembly *assembly)
{
    const struct node *drop_ins = node_member(root, "drop-ins");
    struct policy *policy = assembly->policy;

    if (root->text && !*root->text) {
        if (kind == MAIN_FILE)
            field_fault(reader, root, "the policy is empty; 'version: 1' alone grants nothing");
        return;
    }
    if (version_is_foreign(reader, root) ||
        !field_map(reader, root, "a policy",
                   WORDS("version", "watchdog", "audit", "drop-ins", "profiles", "grants",
                         "monitors", "exempt"))) {
        assembly->incomplete = true;
        return;
    }
    if (kind == MAIN_FILE) {
        field_required(reader, root, "version");
        assembly->says_drop_ins = field_flag(reader, drop_ins, &assembly->drop_ins);
    } else if (drop_ins) {
        field_fault(reader, drop_ins, "belongs in the main file");
    }
    policy->pause_watchdog = read_setting(reader, node_member(root, "watchdog"),
                                          WORDS("keep", "pause"), &assembly->watchdog);
    policy->audit_writes = read_setting(reader, node_member(root, "audit"),
                                        WORDS("refusals", "writes"), &assembly->audit);
    read_lists(reader, root, policy);
}

int document_add(struct assembly *assembly, enum document_kind kind, const char *path,
                 const char *data, size_t size)
{
    struct policy *policy = assembly->policy;
    AUTO(tree_free) struct node root = {0};
    struct reader reader = {.path = *APPEND(policy->files, policy->file_count) = xstrdup(path)};

    assembly->bytes += size;
    if (assembly->bytes > MAX_YAML_BYTES)
        reader.status = error_at(path, 0, "this file takes the policy past the limit of %u MiB",
                                 MAX_YAML_BYTES >> 20);
    else
        reader.status = tree_parse_counted(path, data, size, &assembly->nodes, &root);
    assembly->full = assembly->bytes > MAX_YAML_BYTES || assembly->nodes > MAX_YAML_NODES;
    if (reader.status)
        assembly->incomplete = true;
    else
        read_document(&reader, kind, &root, assembly);
    return reader.status;
}

int documents_link(const struct assembly *assembly)
{
    if (assembly->incomplete)
        return BAD_INPUT;
    int status = monitors_link(assembly->policy);

    return profiles_link(assembly->policy) ?: status;
}

bool document_lacks_version(const char *data, size_t size)
{
    AUTO(messages_free) struct messages ignored = {0};
    AUTO(tree_free) struct node root = {0};

    messages_hold(&ignored);
    int status = tree_parse("", data, size, &root);

    messages_release(&ignored);
    return !status && !node_member(&root, "version");
}
