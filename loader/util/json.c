#include "util/json.h"

#include "util/account.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

void json_add_text(struct json_object *object, const char *key, const char *text)
{
    AUTO_FREE char *safe = printable(text);

    json_object_object_add(object, key, json_object_new_string(safe));
}

void json_add_optional(struct json_object *object, const char *key, const char *text)
{
    if (text)
        json_add_text(object, key, text);
    else
        json_object_object_add(object, key, NULL);
}

void json_add_number(struct json_object *object, const char *key, uint64_t number)
{
    json_object_object_add(object, key, json_object_new_uint64(number));
}

void json_add_hex(struct json_object *object, const char *key, uint64_t number)
{
    AUTO_FREE char *text = xasprintf("0x%" PRIx64, number);

    json_add_text(object, key, text);
}

void json_add_bool(struct json_object *object, const char *key, bool flag)
{
    json_object_object_add(object, key, json_object_new_boolean(flag));
}

void json_add_user(struct json_object *object, uint32_t uid)
{
    AUTO_FREE char *name = account_name(SUBJECT_USER, uid);

    json_add_number(object, "uid", uid);
    json_add_text(object, "user", name);
}

struct json_object *json_add_array(struct json_object *object, const char *key)
{
    struct json_object *child = json_object_new_array();

    json_object_object_add(object, key, child);
    return child;
}

struct json_object *json_add_object(struct json_object *object, const char *key)
{
    struct json_object *child = json_object_new_object();

    json_object_object_add(object, key, child);
    return child;
}

struct json_object *json_append_object(struct json_object *array)
{
    struct json_object *child = json_object_new_object();

    json_object_array_add(array, child);
    return child;
}

const char *json_text(struct json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}

char *json_line(struct json_object *object)
{
    char *line =
        xasprintf("%s\n", json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));

    json_object_put(object);
    return line;
}

void json_print(struct json_object *object)
{
    AUTO_FREE char *line = json_line(object);

    fputs(line, stdout);
}
