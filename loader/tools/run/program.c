#include "tools/run/program.h"

#include "tools/preload/protocol.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/report.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define MAX_INTERPRETERS 4 /* the kernel's limit on scripts that are run by scripts */

static int append_to_list(const char *variable, const char *item)
{
    const char *list = getenv(variable);
    AUTO_FREE char *longer = list && *list ? xasprintf("%s:%s", list, item) : xstrdup(item);

    return setenv(variable, longer, 1) ? system_failure("cannot set %s", variable) : 0;
}

static void drop_last_component(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
}

int program_find_library(char **path)
{
    AUTO_FREE char *prefix = realpath("/proc/self/exe", NULL);

    if (!prefix)
        return system_failure("cannot find where msrgate is installed");
    drop_last_component(prefix);
    drop_last_component(prefix);
    *path = xasprintf("%s/lib/msrgate/" RUN_LIBRARY, prefix);
    return access(*path, R_OK) ? system_failure("cannot read %s", *path) : 0;
}

/* NULL removes what an outer `run` has set. */
static int set_variable(const char *variable, const char *value)
{
    if (value ? setenv(variable, value, 1) : unsetenv(variable))
        return system_failure("cannot set %s", variable);
    return 0;
}

int program_preload(bool merge, const char *pretence)
{
    AUTO_FREE char *library = NULL;
    int error = program_find_library(&library);

    if (error)
        return error;
    AUTO_FREE char *directory = xstrdup(library);

    drop_last_component(directory);
    /* The dynamic loader has no way to quote its separators, and expands words such as $LIB. */
    if (strpbrk(directory, ":;$"))
        return failure(-EINVAL, "cannot preload %s: install msrgate under a path without : ; or $",
                       library);
    error = set_variable(MERGE_VARIABLE, merge ? "1" : NULL)
                ?: set_variable(PRETEND_VARIABLE, pretence);
    if (error)
        return error;
    if (!strchr(directory, ' '))
        return append_to_list("LD_PRELOAD", library);
    /* A space separates the items of LD_PRELOAD, but not those of the search path. */
    return append_to_list("LD_LIBRARY_PATH", directory)
               ?: append_to_list("LD_PRELOAD", RUN_LIBRARY);
}

static char *search_path(const char *command)
{
    AUTO_FREE char *list = xstrdup(getenv("PATH") ?: "/bin:/usr/bin");
    struct stat file;

    if (strchr(command, '/'))
        return xstrdup(command);
    for (char *rest = list, *directory; (directory = strsep(&rest, ":"));) {
        char *path = xasprintf("%s/%s", *directory ? directory : ".", command);

        if (access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode))
            return path;
        free(path);
    }
    return NULL;
}

static const char *elf_obstacle(int fd)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;

    if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "is a 32-bit program";
    for (unsigned i = 0; i < header.e_phnum; i++) {
        off_t at = (off_t)(header.e_phoff + i * sizeof(segment));

        if (pread(fd, &segment, sizeof(segment), at) != sizeof(segment) ||
            segment.p_type == PT_INTERP)
            return NULL;
    }
    return "is statically linked";
}

static const char *file_obstacle(const char *path, unsigned depth)
{
    struct stat file;
    char line[256] = "";

    if (depth > MAX_INTERPRETERS || stat(path, &file) || !S_ISREG(file.st_mode))
        return NULL;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, line, sizeof(line) - 1) > 2 && strncmp(line, "#!", 2) == 0) {
        char *interpreter = line + 2 + strspn(line + 2, " \t");

        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        return file_obstacle(interpreter, depth + 1);
    }
    if (((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
        ((file.st_mode & S_ISGID) && file.st_gid != getgid()))
        return "is setuid or setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return fd < 0 ? NULL : elf_obstacle(fd);
}

const char *program_obstacle(const char *command)
{
    AUTO_FREE char *path = search_path(command);

    return path ? file_obstacle(path, 0) : NULL;
}
