#include "policy/drop_ins.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

/* This leaves out dotfiles, and what editors and package managers leave behind: their names either
 * start with a dot or have an ending of their own, such as ~, .rpmnew or .dpkg-old. */
static bool is_drop_in_name(const char *name)
{
    return fnmatch("*.yaml", name, FNM_PERIOD) == 0;
}

static bool resembles_drop_in_name(const char *name)
{
    return fnmatch("*.y?(a)ml", name, FNM_PERIOD | FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

static int by_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static int read_folder(const char *path, struct drop_ins *list)
{
    AUTO(close_folder) DIR *folder = opendir(path);
    const struct dirent *entry;

    while (folder && (errno = 0, entry = readdir(folder))) {
        AUTO_FREE char *file = xasprintf("%s/%s", path, entry->d_name);

        if (is_drop_in_name(entry->d_name))
            *APPEND(list->paths, list->count) = xstrdup(file);
        else if (resembles_drop_in_name(entry->d_name))
            warning_at(file, 0, "not read: the name of a drop-in ends in .yaml");
        if (list->count > MAX_DROP_INS)
            return error_at(path, 0, "more than the limit of %d drop-ins", MAX_DROP_INS);
    }
    if (errno)
        return error_at(path, 0, "cannot read it: %s", strerror(errno));
    if (list->count)
        qsort(list->paths, list->count, sizeof(*list->paths), by_bytes);
    return 0;
}

int drop_ins_list(const char *policy_path, enum trust trust, struct drop_ins *list)
{
    AUTO_FREE char *path = path_beside(policy_path, DROP_IN_FOLDER);
    struct stat status;

    /* A link that leads nowhere is a fault: the folder may be on a file system that is not
     * mounted. */
    if (lstat(path, &status) ? errno == ENOENT : S_ISREG(status.st_mode))
        return 0;
    if (source_check_folder(path, trust))
        return BAD_INPUT;
    int error = read_folder(path, list);

    if (error)
        drop_ins_free(list);
    return error;
}

void drop_ins_free(struct drop_ins *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
    *list = (struct drop_ins){0};
}

bool has_drop_ins(const char *policy_path)
{
    AUTO(messages_free) struct messages ignored = {0};
    AUTO(drop_ins_free) struct drop_ins list = {0};

    messages_hold(&ignored);
    drop_ins_list(policy_path, TRUST_ANY_FILE, &list);
    messages_release(&ignored);
    return list.count;
}

/* The folder that holds the file, spelt so that its own name shows. */
static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash || (slash == path + 1 && path[0] == '.'))
        return getcwd(NULL, 0) ?: xstrdup("");
    return xasprintf("%.*s", (int)(slash - path), path);
}

bool is_in_drop_in_folder(const char *path)
{
    AUTO_FREE char *folder = folder_of(path);

    return strcmp(basename(folder), DROP_IN_FOLDER) == 0;
}

char *main_file_of(const char *path)
{
    AUTO_FREE char *folder = folder_of(path);
    AUTO_FREE char *main_file = path_beside(folder, MAIN_FILE_NAME);

    return is_drop_in_name(basename(path)) && access(main_file, F_OK) == 0 ? xstrdup(main_file)
                                                                           : NULL;
}
