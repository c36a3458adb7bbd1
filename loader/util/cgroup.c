#include "util/cgroup.h"

#include "util/cleanup.h"
#include "util/memory.h"

#include <ctype.h>
#include <string.h>

#define SERVICE_SUFFIX ".service"
#define UNIT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

_Static_assert(MAX_CGROUP_PATH == 254, "a message names this limit");

const char *cgroup_parse(const char *text, char path[CGROUP_PATH_SIZE])
{
    AUTO_FREE char *names = xstrdup(text), *clean = NULL;

    if (text[0] != '/')
        return "must start with /, as the line 0:: of /proc/PID/cgroup shows it";
    for (const char *letter = text; *letter; letter++) {
        if (iscntrl((unsigned char)*letter))
            return "has a control character";
    }
    if (strpbrk(text, "*?"))
        return "cannot be a glob; a grant holds in every group below its own anyway";
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return "cannot contain . or ..";
        if (*name)
            xappend(&clean, "", "/%s", name);
    }
    if (!clean)
        return "is the root, which holds every process; name a group below it";
    if (cgroup_contains("/sys/fs/cgroup", clean))
        return "must not start with /sys/fs/cgroup, where the hierarchy is only mounted";
    if (strlen(clean) > MAX_CGROUP_PATH)
        return "is longer than 254 bytes";
    strncpy(path, clean, CGROUP_PATH_SIZE - 1);
    path[CGROUP_PATH_SIZE - 1] = '\0';
    return NULL;
}

/* systemd puts an underscore before a name that could be taken for one of the kernel's files. */
static bool needs_underscore(const char *stem)
{
    static const char *const controllers[] = {"cpu",    "cpuacct", "cpuset", "io",    "blkio",
                                              "memory", "devices", "pids",   "cgroup"};

    for (size_t i = 0; i < COUNT_OF(controllers); i++) {
        if (strcmp(stem, controllers[i]) == 0)
            return true;
    }
    return stem[0] == '_' || stem[0] == '.' || strncmp(stem, "cgroup.", strlen("cgroup.")) == 0;
}

/* The instances of a template share a slice, in whose name a dash would mean another level. */
static char *slice_of_template(const char *stem)
{
    char *slice = xstrdup("/system-");

    for (const char *letter = stem; *letter != '@'; letter++) {
        if (*letter == '-' || *letter == '\\' || (*letter == '.' && letter == stem))
            xappend(&slice, "", "\\x%02x", (unsigned)*letter);
        else
            xappend(&slice, "", "%c", *letter);
    }
    xappend(&slice, "", ".slice");
    return slice;
}

static bool is_other_unit_type(const char *suffix)
{
    static const char *const types[] = {".scope", ".slice",  ".socket",
                                        ".timer", ".target", ".mount"};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcasecmp(suffix, types[i]) == 0)
            return true;
    }
    return false;
}

const char *cgroup_of_service(const char *unit, char path[CGROUP_PATH_SIZE])
{
    AUTO_FREE char *stem = xstrdup(unit);
    char *suffix = strrchr(stem, '.');

    if (suffix && is_other_unit_type(suffix))
        return "is no service; give its path under 'cgroup'";
    if (suffix && strcasecmp(suffix, SERVICE_SUFFIX) == 0)
        *suffix = '\0';
    if (!*stem || *stem == '@' || stem[strspn(stem, UNIT_CHARACTERS)])
        return "is not the name of a service, such as meter.service";
    const char *at = strchr(stem, '@');

    if (at && strncmp(stem, "user@", strlen("user@")) == 0)
        return "is a user's own manager; grant that user instead";
    AUTO_FREE char *slice = at ? slice_of_template(stem) : xstrdup("");
    AUTO_FREE char *whole = xasprintf("/system.slice%s", slice);

    /* A template with no instance stands for all of them. */
    if (!at || at[1])
        xappend(&whole, "/", "%s%s" SERVICE_SUFFIX, needs_underscore(stem) ? "_" : "", stem);
    return cgroup_parse(whole, path);
}

bool cgroup_contains(const char *outer, const char *inner)
{
    const size_t length = strlen(outer);

    return !length ||
           (strncmp(outer, inner, length) == 0 && (!inner[length] || inner[length] == '/'));
}

bool cgroup_is_for_logins(const char *path)
{
    return cgroup_contains("/user.slice", path);
}
