#include "policy/policy.h"

#include "policy/allowlist.h"
#include "policy/document.h"
#include "policy/drop_ins.h"
#include "policy/profiles.h"
#include "policy/yaml.h"
#include "util/cleanup.h"
#include "util/memory.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_PROFILE_LIST 255 /* letters after --profile */

int policy_parse(const char *path, const char *data, size_t size, struct policy *policy)
{
    struct assembly assembly = {.policy = policy};

    *policy = (struct policy){.path = xstrdup(path)};

    int status = document_add(&assembly, MAIN_FILE, path, data, size);

    return documents_link(&assembly) ?: status;
}

static int add_drop_in(struct assembly *assembly, const char *path, enum trust trust)
{
    AUTO_FREE char *data = NULL;
    struct stat status;
    size_t size = 0;

    /* `check` reads a pipe that it was given, but must not wait for one that it merely found. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        report_at(path, 0, "error", "a drop-in must be a regular file");
    else if (source_read(path, trust, MAX_YAML_BYTES, &data, &size) == 0)
        return document_add(assembly, DROP_IN, path, data, size);
    assembly->incomplete = true;
    return BAD_INPUT;
}

/* Only policy.yaml has drop-ins unasked. A file of another name, such as a site's policy for
 * emergencies, has always granted just what it says, whatever lies beside it. */
static bool wants_drop_ins(const struct assembly *assembly)
{
    const char *path = assembly->policy->path;

    if (assembly->says_drop_ins)
        return assembly->drop_ins;
    if (strcmp(basename(path), MAIN_FILE_NAME) == 0)
        return true;
    if (!assembly->incomplete && has_drop_ins(path))
        report_at(path, 0, "note",
                  DROP_IN_FOLDER
                  " is not read, because this file is not named " MAIN_FILE_NAME
                  "; 'drop-ins: true' reads it, and 'drop-ins: false' ends this note");
    return false;
}

static int add_drop_ins(struct assembly *assembly, enum trust trust)
{
    AUTO(drop_ins_free) struct drop_ins list = {0};
    int status = drop_ins_list(assembly->policy->path, trust, &list);

    if (status)
        assembly->incomplete = true;
    for (size_t i = 0; i < list.count && !assembly->full; i++)
        if (add_drop_in(assembly, list.paths[i], trust))
            status = BAD_INPUT;
    return status;
}

static int read_allowlist(enum trust trust, struct policy_grant *grant)
{
    const char *path = grant->allowlist_path;
    AUTO_FREE char *data = NULL;
    size_t size = 0;

    if (source_read(path, trust, MAX_ALLOWLIST_BYTES, &data, &size))
        return error_at(grant->file, grant->line, "this grant's allowlist cannot be used");
    return allowlist_parse(path, data, size, &grant->allowlist, &grant->allowlist_count);
}

/* What a profile holds counts once for each grant that has it, however many ways lead to it. So the
 * limit on rules also bounds the work that nesting can cause. */
static size_t size_of_grant(const struct policy *policy, const struct policy_grant *grant)
{
    bool marked[MAX_SITE_PROFILES] = {0};

    return grant->rule_count + grant->allowlist_count +
           profiles_mark(policy, grant->profiles, grant->profile_count, marked);
}

static int read_allowlists(enum trust trust, struct policy *policy)
{
    size_t rule_count = 0;
    int status = 0;

    for (size_t i = 0; i < policy->grant_count; i++) {
        struct policy_grant *grant = &policy->grants[i];

        if (grant->allowlist_path && read_allowlist(trust, grant))
            status = BAD_INPUT;
        rule_count += size_of_grant(policy, grant);
        if (rule_count > MAX_POLICY_RULES)
            return error_at(grant->file, grant->line,
                            "this grant takes the policy past the limit of %u rules",
                            MAX_POLICY_RULES);
    }
    return status;
}

static int assemble(const char *path, enum document_kind kind, const char *data, size_t size,
                    enum trust trust, struct policy *policy)
{
    struct policy parsed = {.path = xstrdup(path)};
    struct assembly assembly = {.policy = &parsed};
    int status = document_add(&assembly, kind, path, data, size);

    if (kind == MAIN_FILE && wants_drop_ins(&assembly) && add_drop_ins(&assembly, trust))
        status = BAD_INPUT;
    if (documents_link(&assembly))
        status = BAD_INPUT;
    if (read_allowlists(trust, &parsed))
        status = BAD_INPUT;
    if (status)
        policy_free(&parsed);
    else
        *policy = parsed;
    return status;
}

/* A drop-in may use the profiles and monitors of other files, and may clash with them. So it is
 * checked with them if they are there. */
static int read_from_drop_in(const char *path, const char *data, size_t size, enum trust trust,
                             struct policy *policy)
{
    AUTO_FREE char *main_file = main_file_of(path);
    AUTO_FREE char *main_data = NULL;
    size_t main_size = 0;

    if (trust == TRUST_ROOT_ONLY)
        return error_at(path, 0, "this is a drop-in; name the policy that it belongs to");
    if (!main_file)
        return assemble(path, DROP_IN, data, size, trust, policy);
    report_at(path, 0, "note", "this is a drop-in, so it is read as a part of %s", main_file);
    if (source_read(main_file, trust, MAX_YAML_BYTES, &main_data, &main_size))
        return BAD_INPUT;
    if (assemble(main_file, MAIN_FILE, main_data, main_size, trust, policy))
        return BAD_INPUT;
    if (policy->file_count == 1)
        warning_at(path, 0, "not read: %s says 'drop-ins: false'", main_file);
    return 0;
}

int policy_read(const char *path, enum trust trust, struct policy *policy)
{
    AUTO_FREE char *data = NULL;
    size_t size = 0;

    path = path ?: DEFAULT_POLICY_PATH;
    if (source_read(path, trust, MAX_YAML_BYTES, &data, &size))
        return BAD_INPUT;
    if (!is_in_drop_in_folder(path))
        return assemble(path, MAIN_FILE, data, size, trust, policy);
    if (document_lacks_version(data, size))
        return read_from_drop_in(path, data, size, trust, policy);
    report_at(path, 0, "note",
              "it has 'version', so it is read alone; name " MAIN_FILE_NAME
              " to read all the files");
    return assemble(path, MAIN_FILE, data, size, trust, policy);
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

int policy_borrow_profiles(const char *path, enum trust trust, struct policy *policy)
{
    AUTO(policy_free) struct policy lender = {0};

    if (policy_read(path, trust, &lender))
        return BAD_INPUT;
    policy->files = lender.files;
    policy->file_count = lender.file_count;
    policy->profiles = lender.profiles;
    policy->profile_count = lender.profile_count;
    policy->borrows_profiles = true;
    lender.files = NULL;
    lender.profiles = NULL;
    lender.file_count = lender.profile_count = 0;
    return 0;
}

static void free_names(struct policy_name *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(names[i].name);
    free(names);
}

static void free_rules(struct policy_rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(rules[i].reg.name);
        free(rules[i].bounds);
    }
    free(rules);
}

static void free_when(struct when *when)
{
    free_names(when->cpus.items, when->cpus.count);
    free_names(when->hosts.items, when->hosts.count);
}

static void free_grant(struct policy_grant *grant)
{
    free_when(&grant->when);
    free_names(grant->profiles, grant->profile_count);
    free_rules(grant->rules, grant->rule_count);
    free(grant->subject);
    free(grant->allowlist_path);
    free(grant->allowlist);
}

static void free_profile(struct policy_profile *profile)
{
    free_when(&profile->when);
    free_names(profile->profiles, profile->profile_count);
    free_rules(profile->rules, profile->rule_count);
    free(profile->name);
}

void policy_free(struct policy *policy)
{
    for (size_t i = 0; i < policy->grant_count; i++)
        free_grant(&policy->grants[i]);
    for (size_t i = 0; i < policy->monitor_count; i++) {
        free(policy->monitors[i].register_name);
        free(policy->monitors[i].user_name);
        free(policy->monitors[i].after_name.name);
    }
    for (size_t i = 0; i < policy->profile_count; i++)
        free_profile(&policy->profiles[i]);
    free(policy->profiles);
    free_names(policy->exempt, policy->exempt_count);
    for (size_t i = 0; i < policy->file_count; i++)
        free(policy->files[i]);
    free(policy->files);
    free(policy->grants);
    free(policy->monitors);
    free(policy->path);
    *policy = (struct policy){0};
}
