#include "tools/doctor/doctor.h"

#include "util/account.h"
#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/seen.h"

#include <glob.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <string.h>
#include <sys/xattr.h>

/* These are searched, along with $PATH. A search of every disk would be too slow for a health
 * check. */
#define PROGRAM_FOLDERS "/usr/bin:/usr/sbin:/usr/libexec:/usr/local/bin:/usr/local/sbin"
#define RAWIO_BIT (1U << CAP_SYS_RAWIO)

static bool file_has_rawio(const char *path)
{
    struct vfs_ns_cap_data capabilities = {0};

    return lgetxattr(path, "security.capability", &capabilities, sizeof(capabilities)) > 0 &&
           (capabilities.data[0].permitted | capabilities.data[0].inheritable) & RAWIO_BIT;
}

static void examine_folder(struct findings *findings, const char *folder)
{
    AUTO_FREE char *pattern = xasprintf("%s/*", folder);
    AUTO(globfree) glob_t files = {0};

    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (file_has_rawio(files.gl_pathv[i]))
            found_warning(findings, "rawio",
                          "grant its users what it needs, then drop the capability with setcap -r",
                          "%s has cap_sys_rawio; the gate confines it like the user who runs it",
                          files.gl_pathv[i]);
    }
}

static void examine_programs(struct findings *findings)
{
    const char *path = getenv("PATH");
    AUTO_FREE char *folders = xasprintf(PROGRAM_FOLDERS ":%s", path ? path : "");
    AUTO(seen_free) void *seen = NULL;

    for (char *rest = folders; rest;) {
        AUTO_FREE char *folder = realpath(strsep(&rest, ":"), NULL);

        if (folder && first_time(&seen, folder))
            examine_folder(findings, folder);
    }
}

/* Whether a process may use the capability, and as which effective user. */
static bool process_has_rawio(const char *folder, uint32_t *uid)
{
    AUTO_FREE char *path = xasprintf("%s/status", folder);
    AUTO_FCLOSE FILE *status = fopen(path, "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    char *effective;

    while (status && getline(&line, &capacity, status) > 0) {
        if (strncmp(line, "Uid:\t", 5) == 0 && (effective = strchr(line + 5, '\t')))
            *uid = (uint32_t)strtoul(effective, NULL, 10);
        if (strncmp(line, "CapPrm:", 7) == 0)
            return strtoull(line + 7, NULL, 16) & RAWIO_BIT;
    }
    return false;
}

/* The driver ignores capabilities that are held in any other user namespace. */
static bool in_initial_namespace(const char *folder)
{
    AUTO_FREE char *path = xasprintf("%s/uid_map", folder);
    AUTO_FREE char *map = file_first_line(path);

    return map ? strstr(map, " 4294967295") != NULL : access(path, F_OK) != 0;
}

static void examine_processes(struct findings *findings, const struct plan *plan)
{
    AUTO(globfree) glob_t folders = {0};

    glob("/proc/[0-9]*", 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        const char *folder = folders.gl_pathv[i];
        uint32_t uid = 0;

        if (!process_has_rawio(folder, &uid) || uid == 0 || plan_exempts(plan, uid) ||
            !in_initial_namespace(folder))
            continue;
        AUTO_FREE char *path = xasprintf("%s/comm", folder);
        AUTO_FREE char *command = file_first_line(path);
        AUTO_FREE char *user = account_name(SUBJECT_USER, uid);
        AUTO_FREE char *fix = xasprintf(
            "if it uses the device, grant %s what it needs or list that user under `exempt`", user);
        if (command)
            found_warning(findings, "rawio", fix,
                          "process %s (%s) of %s has cap_sys_rawio; the gate confines it",
                          basename(folder), command, user);
    }
}

void examine_rawio(struct findings *findings, const struct plan *plan)
{
    size_t before = findings->count;

    examine_programs(findings);
    examine_processes(findings, plan);
    if (findings->count == before)
        found_ok(findings, "rawio", "found no program with cap_sys_rawio that the gate confines");
}
