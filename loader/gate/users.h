/* The users whom the gate knows. */
#pragma once

#include "gate/gate.h"

struct known_user {
    uint32_t uid; /* first, for sorting */
    struct user_record record;
    struct tallies tallies;
};

/* By rising uid. The caller frees the list. Every failure is reported. */
int gate_read_users(const struct gate *gate, struct known_user **users, size_t *count);
/* Fills in the tallies that are not in the map of users. That takes a system call for each user. */
int gate_add_tallies(struct known_user *users, size_t count);
/* Whether the map of users is from before layout 5, and so holds the tallies too. */
bool gate_keeps_tallies_with_users(const struct gate *gate);
