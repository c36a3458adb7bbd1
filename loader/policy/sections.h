/* The parts of a policy file, each read in a file of its own. Those that take the policy add to
 * what earlier files have put there. */
#pragma once

#include "policy/field.h"
#include "policy/policy.h"

void read_grant(struct reader *reader, const struct node *node, struct policy_grant *grant);
void read_when(struct reader *reader, const struct node *node, struct when *when);
/* These two read the key `profiles` or `registers` of a grant or a profile. */
void read_profile_names(struct reader *reader, const struct node *parent,
                        struct policy_name **names, size_t *count);
void read_rules(struct reader *reader, const struct node *parent, struct policy_rule **rules,
                size_t *count);
void read_profiles(struct reader *reader, const struct node *node, struct policy *policy);
void read_monitors(struct reader *reader, const struct node *node, struct policy *policy);
/* Once every file has been read: reports a name that is taken, and resolves `after`. */
int monitors_link(struct policy *policy);

/* Whether one more item fits under a limit that holds for all files together. */
static inline bool has_room(struct reader *reader, const struct node *item, size_t count,
                            size_t max, const char *what)
{
    return count < max ||
           field_fault(reader, item, "this takes the policy past the limit of %zu %s", max, what);
}
