/* Which files in policy.d belong to a policy. */
#pragma once

#include "policy/source.h"

#include <stdbool.h>

#define DROP_IN_FOLDER "policy.d"
#define MAIN_FILE_NAME "policy.yaml"
#define MAX_DROP_INS 1024

struct drop_ins {
    char **paths; /* in the order of their bytes */
    size_t count;
};

/* Lists those beside the policy file. There are none if there is no such folder. Reports a fault.
 */
int drop_ins_list(const char *policy_path, enum trust trust, struct drop_ins *list);
void drop_ins_free(struct drop_ins *list);
/* Whether drop_ins_list would find any. Prints nothing. */
bool has_drop_ins(const char *policy_path);

bool is_in_drop_in_folder(const char *path);
/* For a file in such a folder: the path of the main file that would read it, or NULL. */
char *main_file_of(const char *path);
