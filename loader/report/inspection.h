/* A plan that is compiled to be looked at, not enforced. None of this needs privilege. */
#pragma once

#include "compile/resolve.h"

struct inspection {
    struct machine *machine;
    struct plan plan;
};

/* With no cpu_id, it assumes the model that the running gate was given, if any. Close the
 * inspection after a failure too. */
int inspection_open(const struct policy *policy, const char *cpu_id, enum purpose purpose,
                    struct inspection *inspection);
/* The same with --host. A NULL member of the target stands for this machine's. */
int inspection_open_on(const struct policy *policy, struct target target, enum purpose purpose,
                       struct inspection *inspection);
/* The first step of that. Close the machine after a failure too. */
int machine_to_inspect(struct target target, struct machine **machine);
void inspection_close(struct inspection *inspection);
/* For a plan that is to be compared with the one in force. Only root can read what `apply` reads.
 */
enum purpose purpose_nearest_to_apply(void);
/* "GenuineIntel-6-55", or "GenuineIntel-6-55 as gpu01". The caller frees it. */
char *describe_target(struct target target, const struct machine *machine);

/* The rules of neighbouring bindings, sorted by register. */
struct sorted_rules {
    struct plan_rule *rules;
    size_t count;
};

struct sorted_rules rules_of_bindings(const struct plan *plan, size_t first, size_t end);
void sorted_rules_free(struct sorted_rules *list);
/* A section is the run of bindings that one grant has for the same CPUs. Returns where it ends. */
size_t end_of_section(const struct plan *plan, size_t first);

/* Callers free these strings, which are printable. */
/* "group perf", or "user bob in cgroup /jobs/7" */
char *describe_subject(const struct plan *plan, const struct plan_grant *grant);
/* The same from its parts. */
char *describe_within(uint32_t kind, const char *noun, const char *name, const char *cgroup);
/* Why the grant does not apply to `who`, if grant_is_elsewhere. */
char *describe_other_cgroup(const struct plan *plan, const struct plan_grant *grant,
                            const struct identity *who);
/* "FILE:LINE", "job 4711", or "--group perf". */
char *describe_grant_source(const struct plan *plan, const struct plan_grant *grant);
char *exempt_name(uint32_t uid);
/* "FILE:LINE", "profile monitor", or for a site's profile "profile NAME, FILE:LINE". */
char *describe_origin(const struct plan *plan, const struct plan_rule *rule);
/* "read", or "write 0xff, others keep, bits 0-7 in 1..9". */
char *describe_access(const struct plan *plan, const struct plan_rule *rule);

struct json_object;
void json_add_exempt(struct json_object *object, uint32_t uid);
/* Adds "kind", "name", and where the grant has them, "id" and "cgroup". */
void json_add_grantee(struct json_object *object, const struct plan *plan,
                      const struct plan_grant *grant);
void json_add_subject(struct json_object *object, const struct plan *plan,
                      const struct plan_binding *binding);
/* Adds "file" and "line". */
void json_add_mention(struct json_object *object, const struct plan *plan,
                      struct plan_mention mention);
/* Adds the array "skipped". */
void json_add_skipped(struct json_object *object, const struct plan *plan);
void json_add_rule(struct json_object *object, const struct inspection *inspection,
                   const struct plan_rule *rule);

void inspection_print_table(const struct inspection *inspection);
void inspection_print_json(const struct inspection *inspection);
/* Needs RESOLVE_TO_EXPORT. Says what the format cannot express in comments and on stderr. Fails if
 * there is no rule. */
int inspection_print_allowlist(const struct inspection *inspection);
