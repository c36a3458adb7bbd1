/* Finds the lists, and the CPU model that each is for. */
#include "tools/import/import.h"

#include "cpu/probe/probe.h"
#include "report/inspection.h"
#include "tools/import/grant.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/seen.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define PREFIX_LENGTH 3

static int has_prefix(const char *name)
{
    return !strncasecmp(name, "al_", PREFIX_LENGTH) || !strncasecmp(name, "wl_", PREFIX_LENGTH);
}

/* The names hold no vendor, but no family that the catalog knows has two. */
static const char *vendor_of(unsigned family)
{
    const struct catalog *catalog = catalog_get();

    for (size_t i = 0; i < catalog->model_count; i++) {
        if (catalog->models[i].family == family)
            return catalog->models[i].vendor;
    }
    return NULL;
}

/* Family and model are in hex: al_06_55 since msr-safe 1.8, al_0655 before, wl_0655 before 1.5. */
static bool model_in_name(const char *path, char id[CPU_ID_SIZE])
{
    const char *name = basename(path);

    if (!has_prefix(name) || strspn(name + PREFIX_LENGTH, HEX_DIGITS) < 2)
        return false;
    name += PREFIX_LENGTH;

    const char *model = name + 2 + (name[2] == '_');
    const size_t digits = strspn(model, HEX_DIGITS);
    const unsigned family = (unsigned)strtoul((const char[]){name[0], name[1], '\0'}, NULL, 16);
    const char *vendor = vendor_of(family);

    if (!vendor || digits < 1 || digits > 2 || model[digits])
        return false;
    format_cpu_id(id, vendor, family, (unsigned)strtoul(model, NULL, 16));
    return true;
}

static int import_for(const struct import_request *request, const char *path, const char *cpu,
                      FILE *policy)
{
    AUTO(machine_close) struct machine *machine = NULL;

    return machine_open(cpu, &machine) ?: import_grant(request, path, machine, policy);
}

static int import_file(const struct import_request *request, FILE *policy)
{
    AUTO(machine_close) struct machine *here = NULL;
    char id[CPU_ID_SIZE];

    if (request->cpu || model_in_name(request->path, id))
        return import_for(request, request->path, request->cpu ?: id, policy);

    int error = machine_to_inspect((struct target){0}, &here)
                    ?: import_grant(request, request->path, here, policy);

    if (!error)
        report_at(request->path, 0, "note",
                  "imported for this machine's model, %s; --cpu names another", here->id);
    return error;
}

static int import_member(const struct import_request *request, const char *name, void **models,
                         FILE *policy)
{
    AUTO_FREE char *path = xasprintf(
        "%s%s%s", request->path, request->path[strlen(request->path) - 1] == '/' ? "" : "/", name);
    char id[CPU_ID_SIZE];
    struct stat file;

    if (!model_in_name(path, id)) {
        warning_at(path, 0, "left out: its name gives no known family and model, as al_06_55 does");
        return -ENODATA;
    }
    if (stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        return error_at(path, 0, "it is not a regular file");
    /* Two grants would add up to more than either list allows. */
    if (!first_time(models, id))
        return error_at(path, 0, "an earlier file is for %s too", id);
    return import_for(request, path, id, policy);
}

static int is_list(const struct dirent *entry)
{
    return has_prefix(entry->d_name);
}

static int import_directory(const struct import_request *request, FILE *policy)
{
    AUTO_FREE struct dirent **names = NULL;
    AUTO(seen_free) void *models = NULL;
    const int count = scandir(request->path, &names, is_list, alphasort);
    bool imported = false, faulty = false;

    if (count < 0)
        return error_at(request->path, 0, "cannot read it: %m");
    for (int i = 0; i < count; i++) {
        int error = count > MAX_IMPORTED_LISTS
                        ? BAD_INPUT
                        : import_member(request, names[i]->d_name, &models, policy);

        imported |= !error;
        faulty |= error && error != -ENODATA;
        free(names[i]);
    }
    if (count > MAX_IMPORTED_LISTS)
        return error_at(request->path, 0, "more than the limit of %d lists", MAX_IMPORTED_LISTS);
    if (!count)
        return error_at(request->path, 0, "it has no file named al_* or wl_*");
    if (!imported)
        return -ENODATA;
    return faulty ? SOME_LEFT_OUT : 0;
}

static int check_group(const char *group)
{
    AUTO_FREE char *plain = printable(group);

    if (*group && strcmp(plain, group) == 0)
        return 0;
    return failure(BAD_INPUT, "'%.64s' is not a group's name or number", group);
}

int import_policy(const struct import_request *request, FILE *policy)
{
    struct stat file;
    const bool is_directory = stat(request->path, &file) == 0 && S_ISDIR(file.st_mode);

    if (check_group(request->group))
        return BAD_INPUT;
    if (is_directory && request->cpu)
        return failure(BAD_INPUT, "--cpu goes with a single list; in a directory the names decide");
    fputs("# msr-safe's allowlists, from `msrgate import`. Read the comments before you load it.\n"
          "version: 1\n"
          "grants:",
          policy);

    int status = is_directory ? import_directory(request, policy) : import_file(request, policy);

    return status == -ENODATA ? error_at(request->path, 0, "there is nothing to import") : status;
}
