/* Jobs' records as files: a header, then the saved registers as they lie in memory. Only root
 * reads and writes these, under the gate's lock. */
#include "tools/jobs/job.h"

#include "util/cleanup.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/report.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "msrjob2"
/* Its header ends where the terms had their last field. */
#define FIRST_MAGIC "msrjob1"
#define FIRST_HEADER_SIZE offsetof(struct record_header, terms.read_cpus)
#define SUFFIX ".job"
#define MAX_RECORD_BYTES (256 << 20)

struct record_header {
    char magic[sizeof(MAGIC)];
    uint64_t register_count;
    struct job_terms terms;
    uint64_t number;
};
_Static_assert(sizeof(struct record_header) == 1640 && FIRST_HEADER_SIZE == 864 &&
                   sizeof(struct saved_register) == 24,
               "records outlive an upgrade: change MAGIC, and go on reading this one");

int job_check_id(const char *id)
{
    bool valid = isalnum((unsigned char)id[0]) && strlen(id) <= MAX_JOB_ID;

    for (const char *letter = id; *letter && valid; letter++)
        valid = isalnum((unsigned char)*letter) || strchr("._+-", *letter);
    if (!valid)
        return failure(BAD_INPUT,
                       "an ID is up to %d letters, digits and ._+-, and begins with a letter or "
                       "digit; '%s' is not",
                       MAX_JOB_ID, id);
    return 0;
}

static char *path_of(const char *directory, const struct job *job)
{
    return xasprintf("%s/%s" SUFFIX, directory, job->terms.id);
}

int job_store(const char *directory, const struct job *job)
{
    const struct record_header header = {MAGIC, job->found.count, job->terms, job->number};
    size_t body_size = job->found.count * sizeof(*job->found.registers);
    AUTO_FREE char *content = xcalloc(sizeof(header) + body_size, 1);
    AUTO_FREE char *path = path_of(directory, job);

    if (mkdir(directory, 0700) && errno != EEXIST)
        return system_failure("cannot create %s", directory);
    memcpy(content, &header, sizeof(header));
    if (body_size)
        memcpy(content + sizeof(header), job->found.registers, body_size);
    return file_replace(path, content, sizeof(header) + body_size, 0600);
}

int job_erase(const char *directory, const struct job *job)
{
    AUTO_FREE char *path = path_of(directory, job);

    return unlink(path) ? system_failure("cannot remove %s", path) : 0;
}

static bool read_header(FILE *stream, struct record_header *header)
{
    *header = (struct record_header){0};
    if (fread(header, FIRST_HEADER_SIZE, 1, stream) != 1)
        return false;
    if (memcmp(header->magic, FIRST_MAGIC, sizeof(FIRST_MAGIC)) == 0)
        return true;
    return memcmp(header->magic, MAGIC, sizeof(MAGIC)) == 0 &&
           fread((char *)header + FIRST_HEADER_SIZE, sizeof(*header) - FIRST_HEADER_SIZE, 1,
                 stream) == 1;
}

static int load_record(const char *directory, const char *path, struct job_list *list)
{
    AUTO_FCLOSE FILE *stream = fopen(path, "re");
    struct record_header header;

    if (!stream)
        return system_failure("cannot read %s", path);
    if (read_header(stream, &header) &&
        header.register_count <= MAX_RECORD_BYTES / sizeof(struct saved_register)) {
        size_t count = header.register_count;
        struct job job = {.terms = header.terms,
                          .number = (uint32_t)header.number,
                          .found = {xcalloc(count, sizeof(struct saved_register)), count}};
        AUTO_FREE char *own_path = path_of(directory, &job);

        /* job_erase finds a record by its job's id, so a record whose file has another name counts
         * as damaged. */
        if (strcmp(path, own_path) == 0 &&
            fread(job.found.registers, sizeof(struct saved_register), count, stream) == count) {
            *APPEND(list->jobs, list->count) = job;
            return 0;
        }
        job_free(&job);
    }
    return failure(-EINVAL, "%s is damaged or from a newer msrgate; remove it to go on", path);
}

int job_list_load(const char *directory, struct job_list *list)
{
    AUTO_FREE char *pattern = xasprintf("%s/*", directory);
    AUTO(globfree) glob_t files = {0};
    int error = 0, outcome = glob(pattern, GLOB_NOSORT, NULL, &files);

    if (outcome && outcome != GLOB_NOMATCH)
        return failure(-EIO, "cannot list %s", directory);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];

        if (strcmp(path + strlen(path) - strlen(SUFFIX), SUFFIX) != 0)
            unlink(path); /* half written by a `grant` that was killed */
        else if (load_record(directory, path, list))
            error = -EINVAL;
    }
    job_list_sort(list);
    return error;
}

static int compare_id_to_job(const void *id, const void *job)
{
    return strcmp(id, ((const struct job *)job)->terms.id);
}

static int compare_jobs(const void *left, const void *right)
{
    return compare_id_to_job(((const struct job *)left)->terms.id, right);
}

void job_list_sort(struct job_list *list)
{
    if (list->count)
        qsort(list->jobs, list->count, sizeof(*list->jobs), compare_jobs);
}

const struct job *job_list_find(const struct job_list *list, const char *id)
{
    return list->count
               ? bsearch(id, list->jobs, list->count, sizeof(*list->jobs), compare_id_to_job)
               : NULL;
}

void job_free(struct job *job)
{
    snapshot_free(&job->found);
}

void job_list_free(struct job_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        job_free(&list->jobs[i]);
    free(list->jobs);
    *list = (struct job_list){0};
}
