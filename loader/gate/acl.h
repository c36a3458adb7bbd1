/* The ACLs of the device nodes, in the form in which the kernel takes them. libacl would keep its
 * list sorted entry by entry, which takes quadratic time for each CPU. */
#pragma once

#include "compile/plan.h"

#include <linux/limits.h>
#include <linux/posix_acl_xattr.h>

#define ACL_ATTRIBUTE "system.posix_acl_access"
#define MAX_ACL_ENTRIES                                         \
    ((XATTR_SIZE_MAX - sizeof(struct posix_acl_xattr_header)) / \
     sizeof(struct posix_acl_xattr_entry))
/* The owner, the owner's group, the mask and the others take four entries. */
#define MAX_ADMITTED (MAX_ACL_ENTRIES - 4)

/* Sorted by tag and id. */
struct acl {
    struct posix_acl_xattr_entry *entries;
    size_t count;
};

/* Whom a plan admits to which nodes. It points into the plan. */
struct admissions {
    struct admission *items;
    size_t count;
    /* A grant to a control group alone is for any uid, so these nodes must let everybody reach the
     * driver. It refuses whomever the gate does not let in. */
    struct cpuset everybody;
};

struct admissions admissions_of(const struct plan *plan);
void admissions_free(struct admissions *admissions);
/* The largest number of users and groups that the plan admits to the node of one CPU. */
size_t most_admitted(const struct plan *plan, unsigned cpu_count);

/* `base`, with read and write permission for those who are admitted to this CPU. */
struct acl acl_admitting(const struct acl *base, const struct admissions *admissions, unsigned cpu);
/* Whether the file's ACL admits them already. */
bool acl_admits(const char *path, const struct admissions *admissions, unsigned cpu);
bool acl_is_set(const char *path, const struct acl *acl);
/* Both return 0, or -1 with errno set. The text is as libacl writes it. */
int acl_parse(const char *text, struct acl *acl);
int acl_store(const char *path, const struct acl *acl);
void acl_release(struct acl *acl);
