#include "gate/acl.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/order.h"

#include <acl/libacl.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* Even a read-only grant gets write permission on the node, because likwid and PCM always open it
 * for writing. */
#define READ_WRITE (ACL_READ | ACL_WRITE)
#define NO_ID UINT32_MAX

struct admission {
    struct posix_acl_xattr_entry entry;
    const struct cpuset *cpus;
};

/* The value of ACL_ATTRIBUTE. */
struct attribute {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[];
};

/* For entries, and for structures that begin with one. */
static int compare_entries(const void *left, const void *right)
{
    const struct posix_acl_xattr_entry *a = left, *b = right;

    return ORDER(a->e_tag, b->e_tag) ?: ORDER(a->e_id, b->e_id);
}

struct admissions admissions_of(const struct plan *plan)
{
    struct admissions admissions = {.items =
                                        xcalloc(plan->binding_count, sizeof(struct admission))};

    for (size_t i = 0; i < plan->binding_count; i++) {
        const struct plan_grant *grant = grant_of(plan, &plan->bindings[i]);
        const uint16_t tag = grant->kind == SUBJECT_GROUP ? ACL_GROUP : ACL_USER;

        if (grant->kind == SUBJECT_CGROUP)
            admissions.everybody = cpuset_union(&admissions.everybody, &plan->bindings[i].cpus);
        else if (grant->id != SELF_TEST_UID)
            admissions.items[admissions.count++] =
                (struct admission){{tag, READ_WRITE, grant->id}, &plan->bindings[i].cpus};
    }
    qsort(admissions.items, admissions.count, sizeof(struct admission), compare_entries);
    return admissions;
}

void admissions_free(struct admissions *admissions)
{
    free(admissions->items);
}

/* Entries must come in order. One for the same user or group adds to the permissions. */
static void append(struct acl *acl, const struct posix_acl_xattr_entry *entry)
{
    if (acl->count && compare_entries(&acl->entries[acl->count - 1], entry) == 0)
        acl->entries[acl->count - 1].e_perm |= entry->e_perm;
    else
        acl->entries[acl->count++] = *entry;
}

/* Appends the entries of `base` from *taken on that come before `entry`, and then `entry`. */
static void merge(struct acl *acl, const struct acl *base, size_t *taken,
                  const struct posix_acl_xattr_entry *entry)
{
    while (*taken < base->count && compare_entries(&base->entries[*taken], entry) < 0)
        append(acl, &base->entries[(*taken)++]);
    append(acl, entry);
}

struct acl acl_admitting(const struct acl *base, const struct admissions *admissions, unsigned cpu)
{
    struct acl acl = {xcalloc(base->count + admissions->count + 1, sizeof(*acl.entries)), 0};
    size_t taken = 0;

    for (size_t i = 0; i < admissions->count; i++) {
        if (cpuset_has(admissions->items[i].cpus, cpu))
            merge(&acl, base, &taken, &admissions->items[i].entry);
    }
    if (acl.count)
        merge(&acl, base, &taken, &(struct posix_acl_xattr_entry){ACL_MASK, READ_WRITE, NO_ID});
    while (taken < base->count)
        append(&acl, &base->entries[taken++]);
    for (size_t i = 0; i < acl.count && cpuset_has(&admissions->everybody, cpu); i++) {
        if (acl.entries[i].e_tag & (ACL_GROUP_OBJ | ACL_MASK | ACL_OTHER))
            acl.entries[i].e_perm |= READ_WRITE;
    }
    return acl;
}

size_t most_admitted(const struct plan *plan, unsigned cpu_count)
{
    AUTO(admissions_free) struct admissions admissions = admissions_of(plan);
    size_t most = 0;

    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        AUTO(acl_release) struct acl acl = acl_admitting(&(struct acl){0}, &admissions, cpu);

        most = MAX(most, acl.count);
    }
    return most ? most - 1 : 0; /* less the mask */
}

static bool acl_equals(const struct acl *a, const struct acl *b)
{
    return a->count == b->count &&
           memcmp(a->entries, b->entries, a->count * sizeof(*a->entries)) == 0;
}

/* The kernel keeps an ACL that names nobody in the file's mode alone. */
static void read_mode(const char *path, struct acl *acl)
{
    struct stat file;

    if (stat(path, &file))
        return;
    append(acl, &(struct posix_acl_xattr_entry){ACL_USER_OBJ, file.st_mode >> 6 & 7, NO_ID});
    append(acl, &(struct posix_acl_xattr_entry){ACL_GROUP_OBJ, file.st_mode >> 3 & 7, NO_ID});
    append(acl, &(struct posix_acl_xattr_entry){ACL_OTHER, file.st_mode & 7, NO_ID});
}

/* Empty if it cannot be read. libacl and we both store the entries in order. */
static struct acl read_acl(const char *path)
{
    /* The size is asked for first, because the kernel clears a buffer of the size that we give. */
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, NULL, 0);
    const size_t room = (size_t)MAX(size, 0) + 3 * sizeof(struct posix_acl_xattr_entry);
    AUTO_FREE struct attribute *value = xcalloc(room, 1);
    struct acl acl = {xcalloc(room, 1), 0};

    if (size < 0 && errno == ENODATA) {
        read_mode(path, &acl);
    } else if (size > 0 && getxattr(path, ACL_ATTRIBUTE, value, (size_t)size) == size) {
        acl.count = ((size_t)size - sizeof(*value)) / sizeof(*acl.entries);
        memcpy(acl.entries, value->entries, acl.count * sizeof(*acl.entries));
    }
    return acl;
}

bool acl_is_set(const char *path, const struct acl *acl)
{
    AUTO(acl_release) struct acl present = read_acl(path);

    return acl_equals(&present, acl);
}

bool acl_admits(const char *path, const struct admissions *admissions, unsigned cpu)
{
    AUTO(acl_release) struct acl present = read_acl(path);
    AUTO(acl_release) struct acl wanted = acl_admitting(&present, admissions, cpu);

    return acl_equals(&present, &wanted);
}

static struct posix_acl_xattr_entry convert(acl_entry_t entry)
{
    struct posix_acl_xattr_entry converted = {.e_id = NO_ID};
    acl_permset_t permissions = NULL;
    acl_tag_t tag = ACL_UNDEFINED_TAG;
    id_t *id = acl_get_qualifier(entry);

    if (id) {
        converted.e_id = *id;
        acl_free(id);
    }
    acl_get_tag_type(entry, &tag);
    converted.e_tag = (uint16_t)tag;
    acl_get_permset(entry, &permissions);
    for (uint16_t permission = ACL_EXECUTE; permission <= ACL_READ; permission *= 2) {
        if (acl_get_perm(permissions, permission) == 1)
            converted.e_perm |= permission;
    }
    return converted;
}

int acl_parse(const char *text, struct acl *acl)
{
    acl_t parsed = acl_from_text(text);
    acl_entry_t entry;

    if (!parsed)
        return -1;
    for (int which = ACL_FIRST_ENTRY; acl_get_entry(parsed, which, &entry) == 1;
         which = ACL_NEXT_ENTRY)
        *APPEND(acl->entries, acl->count) = convert(entry);
    acl_free(parsed);
    if (acl->count)
        qsort(acl->entries, acl->count, sizeof(*acl->entries), compare_entries);
    return 0;
}

int acl_store(const char *path, const struct acl *acl)
{
    const size_t size = acl->count * sizeof(*acl->entries);
    AUTO_FREE struct attribute *value = xcalloc(sizeof(*value) + size, 1);

    value->header.a_version = POSIX_ACL_XATTR_VERSION;
    memcpy(value->entries, acl->entries, size);
    return setxattr(path, ACL_ATTRIBUTE, value, sizeof(*value) + size, 0);
}

void acl_release(struct acl *acl)
{
    free(acl->entries);
    *acl = (struct acl){0};
}
