/* A temporary grant's record: whose it is, and what its registers held before it. */
#pragma once

#include "bpf/state.h"
#include "gate/plan_file.h"
#include "tools/snapshot/snapshot.h"

#define JOBS_DIRECTORY RUN_DIRECTORY "/jobs"
#define MAX_JOB_PROFILES 255

/* What `grant` was asked for. It is stored and compared as bytes, so unused ones must be zero. */
struct job_terms {
    struct cpuset cpus;
    char id[MAX_JOB_ID + 8];
    char profiles[MAX_JOB_PROFILES + 1];
    uint32_t uid;     /* NO_UID: whoever is in the control group */
    uint32_t reserve; /* 1: keep perf off these CPUs */
    /* The first version of the record ends here. */
    struct cpuset read_cpus;
    char cgroup[CGROUP_PATH_SIZE];
};

struct job {
    struct job_terms terms;
    struct snapshot found;
    uint32_t number; /* see plan_grant.job_number */
    bool lost;       /* the record is gone, and this only stands in for it */
};

/* Who owns the counters that the job starts. */
static inline uint32_t job_owner(const struct job *job)
{
    return job->number ? JOB_OWNER(job->number) : job->terms.uid;
}

/* Sorted by id. */
struct job_list {
    struct job *jobs;
    size_t count;
};

/* Reports an id that could not serve as a file's name, and returns BAD_INPUT. */
int job_check_id(const char *id);
int job_store(const char *directory, const struct job *job);
int job_erase(const char *directory, const struct job *job);
/* Reports the records that it cannot read, and lists the others all the same. */
int job_list_load(const char *directory, struct job_list *list);
void job_list_sort(struct job_list *list);
const struct job *job_list_find(const struct job_list *list, const char *id);
void job_list_free(struct job_list *list);
void job_free(struct job *job);

/* Reads the job's registers on one CPU. Bits that one of the `others` has saved may have been
 * changed by that job since, so for those it copies the saved value. The `busy_units` are saved as
 * stopped. */
int job_capture_cpu(struct job *job, const struct job_list *others, unsigned cpu,
                    const struct claims *claims, uint64_t busy_units, struct registers *registers);
/* The counters on this CPU that the job's owner loses when the job ends. */
uint64_t job_counters(const struct job *job, const struct job_list *others, unsigned cpu,
                      const struct claims *claims);
/* Restores the job's registers, except bits that another job covers or another's counter uses,
 * and except the `busy_units`. */
int job_restore_cpu(const struct job *job, const struct job_list *others, unsigned cpu,
                    const struct claims *claims, uint64_t busy_units, struct registers *registers);
