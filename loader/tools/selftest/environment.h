/* The facts about this machine that a bug report needs. They name no host and no user. */
#pragma once

struct json_object;

void json_add_environment(struct json_object *object);
