/* Words that the text and the JSON of `diff` share. */
#pragma once

#include "compile/difference.h"

/* "loses" for what only BEFORE has, and "gains" for AFTER. */
const char *side_verb(enum side side);
/* The same, or "changes" if it goes both ways. */
const char *change_verb(const struct register_change *change);
/* "adds", "removes" or "changes" */
const char *monitor_verb(const struct monitor_change *change);
/* "user", "group", "cgroup" or "profile" */
const char *who_noun(const struct who *who);
/* The policy's spelling, or else the number. Printable; the caller frees it. */
char *who_name(const struct who *who);
const struct who *changed_who(const struct subject_change *change);

struct setting_words {
    const char *key;
    const char *values[2];
};

/* By enum setting, as in the policy file. */
extern const struct setting_words setting_words[SETTINGS];
