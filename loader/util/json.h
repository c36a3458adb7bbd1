/* Shorthands over json-c for --json output. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

/* Bytes that are not printable ASCII become \xNN, so the output is valid whatever a user typed. */
void json_add_text(struct json_object *object, const char *key, const char *text);
/* NULL gives null. */
void json_add_optional(struct json_object *object, const char *key, const char *text);
void json_add_number(struct json_object *object, const char *key, uint64_t number);
/* As the string "0x...": many readers lose the low bits of a 64-bit number. */
void json_add_hex(struct json_object *object, const char *key, uint64_t number);
void json_add_bool(struct json_object *object, const char *key, bool flag);
/* Adds "uid" and "user". */
void json_add_user(struct json_object *object, uint32_t uid);
/* These return the new, empty child. */
struct json_object *json_add_array(struct json_object *object, const char *key);
struct json_object *json_add_object(struct json_object *object, const char *key);
struct json_object *json_append_object(struct json_object *array);
/* A member of any type as text; NULL if there is none. */
const char *json_text(struct json_object *object, const char *key);
/* One line with its newline, which the caller frees. Frees the object. */
char *json_line(struct json_object *object);
/* Prints one line on stdout and frees the object. */
void json_print(struct json_object *object);
