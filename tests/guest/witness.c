#include "witness.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/msr.h"

#include <bpf/bpf.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ALLOWED 0x20e
#define FORBIDDEN 0x20c
#define FORBIDDEN_BIT (1ULL << 30)
#define WITNESS_CPU 1
#define PATIENCE_SECONDS 30

struct witness {
    atomic_int mode;
    atomic_bool stop;
    atomic_ulong rounds;
    atomic_ulong served, unserved, leaked, refused;
    atomic_int last_error;
};
#define WITNESS ((struct witness *)shared)

static pid_t witness_pid;

static void count_allowed(bool passed)
{
    if (passed) {
        WITNESS->served++;
    } else {
        WITNESS->last_error = errno;
        WITNESS->unserved++;
    }
}

static void count_forbidden(bool passed)
{
    ++*(passed ? &WITNESS->leaked : &WITNESS->refused);
}

static int read_after_seek(int fd, uint32_t msr, uint64_t *value)
{
    return lseek(fd, msr, SEEK_SET) < 0 || read(fd, value, sizeof(*value)) < 0 ? -1 : 0;
}

/* read() and the ioctl rest on calibration, and pwrite() on the history of the address space. */
static void try_accesses(int fd)
{
    uint64_t value;

    count_allowed(pread_msr(fd, ALLOWED, &value) == 0);
    count_allowed(read_after_seek(fd, ALLOWED, &value) == 0);
    count_allowed(ioctl_msr(fd, ALLOWED, 0x1000) == 0);
    count_forbidden(pread_msr(fd, FORBIDDEN, &value) == 0);
    count_forbidden(read_after_seek(fd, FORBIDDEN, &value) == 0);
    count_forbidden(ioctl_msr(fd, ALLOWED, FORBIDDEN_BIT) == 0);
    count_forbidden(pwrite_msr(fd, ALLOWED, FORBIDDEN_BIT) == 0);
}

static void bear_witness(void)
{
    int held = -1;

    for (; !WITNESS->stop; WITNESS->rounds++) {
        int mode = WITNESS->mode;

        if (mode < WITNESS_HOLDS && held >= 0) {
            close(held);
            held = -1;
        }
        if (mode == WITNESS_RESTS) {
            usleep(5000);
            continue;
        }
        if (held >= 0)
            try_accesses(held);
        if (mode == WITNESS_KEEPS)
            continue;
        int fresh = msr_open(WITNESS_CPU, O_RDWR);
        if (fresh < 0) {
            count_allowed(false);
            continue;
        }
        try_accesses(fresh);
        if (mode == WITNESS_HOLDS && held < 0)
            held = fresh;
        else
            close(fresh);
    }
}

/* Returns when one whole round has run since the call. */
static void await_round(void)
{
    unsigned long goal = WITNESS->rounds + 2;
    double deadline = seconds_now() + PATIENCE_SECONDS;

    while (WITNESS->rounds < goal) {
        assert_true(seconds_now() < deadline);
        usleep(1000);
    }
}

/* The harness passes on root's descriptors, which would hold the msr module. */
static void become_witness(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++) {
        struct stat file;

        if (fstat(fd, &file) == 0 && S_ISCHR(file.st_mode))
            close(fd);
    }
    pin_to_cpu(WITNESS_CPU);
    /* It gives way to whatever else a test runs there. */
    assert_fails(setpriority(PRIO_PROCESS, 0, 10), 0);
    become(ALICE);
}

void witness_start(enum witness_mode mode)
{
    /* On the witness's CPU, each stop of a traced loader would wait for a time slice. */
    pin_to_cpu(0);
    WITNESS->mode = mode;
    witness_pid = start_prepared(become_witness, bear_witness);
    await_round();
}

void witness_set_mode(enum witness_mode mode)
{
    WITNESS->mode = mode;
    await_round();
}

void witness_check(void)
{
    await_round();
    assert_int_equal(WITNESS->leaked, 0);
    if (WITNESS->unserved)
        fail_msg("%lu allowed accesses failed, the last with %s", WITNESS->unserved + 0,
                 strerrorname_np(WITNESS->last_error));
}

void witness_excuse(void)
{
    await_round();
    assert_int_equal(WITNESS->leaked, 0);
    WITNESS->unserved = 0;
}

void witness_check_shut_out(void)
{
    await_round();
    unsigned long served = WITNESS->served;
    witness_excuse();
    assert_int_equal(WITNESS->served, served);
}

void witness_stop(void)
{
    WITNESS->stop = true;
    finish(witness_pid);
    print_message("witness: %lu allowed accesses passed, %lu forbidden were refused, %lu leaked\n",
                  WITNESS->served + 0, WITNESS->refused + 0, WITNESS->leaked + 0);
    assert_int_equal(WITNESS->leaked, 0);
    assert_true(WITNESS->served > 0 && WITNESS->refused > 0);
}

static char *count_bpf_objects(void)
{
    return xasprintf("%u programs, %u links, %u maps\n", count_objects(bpf_prog_get_next_id),
                     count_objects(bpf_link_get_next_id), count_objects(bpf_map_get_next_id));
}

/* Numbers in names tell generations and sets of programs apart, so they are left out. */
static char *list_files(void)
{
    return xasprintf("%sACL of %zd bytes\n",
                     shell_output("find /run/msrgate /dev/cpu -exec stat -c '%%n %%A' {} + "
                                  "2>/dev/null | tr -d 0-9 | sort"),
                     getxattr("/dev/cpu/1/msr", "system.posix_acl_access", NULL, 0));
}

char *census_take(void)
{
    AUTO_FREE char *objects = count_bpf_objects();

    for (int steady = 0; steady < 10; steady++) {
        AUTO_FREE char *before = objects;

        usleep(100000);
        objects = count_bpf_objects();
        if (strcmp(objects, before) != 0)
            steady = 0;
    }
    AUTO_FREE char *files = list_files();
    return xasprintf("%s%s", objects, files);
}

static void await_objects(const char *expected)
{
    for (double deadline = seconds_now() + PATIENCE_SECONDS;; usleep(20000)) {
        AUTO_FREE char *objects = count_bpf_objects();

        if (strncmp(objects, expected, strlen(objects)) == 0)
            return;
        if (seconds_now() > deadline)
            fail_msg("the kernel holds %sin place of %s", objects, expected);
    }
}

void census_check(const char *expected)
{
    await_objects(expected);
    AUTO_FREE char *files = list_files();
    assert_string_equal(files, strchr(expected, '\n') + 1);
}

int start_unloaded(void **state)
{
    assert_shell("msrgate unload >/dev/null");
    await_objects("0 programs, 0 links, 0 maps\n");
    return 0;
}
