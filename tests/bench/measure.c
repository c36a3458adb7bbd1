/* measure WHAT CPU [MSR VALUE]: prints the nanoseconds that one call takes, running on CPU 0.
 * Under QEMU's -icount, a nanosecond is an instruction. $CALLS sets the size of a batch. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 15
#define BATCH_OPERATIONS 100
#define COUNTER_ENABLE (1ULL << 22)
#define LIKWID_DAEMON "/usr/sbin/likwid-accessD"

static unsigned cpu;
static uint32_t msr;
static uint64_t value;
static int fd;

static void check(int succeeded, const char *what)
{
    if (!succeeded)
        err(1, "%s", what);
}

static void open_device(void)
{
    char path[32];

    snprintf(path, sizeof(path), "/dev/cpu/%u/msr", cpu);
    fd = open(path, O_RDWR);
    check(fd >= 0, path);
}

static void open_zero(void)
{
    fd = open("/dev/zero", O_RDWR);
    check(fd >= 0, "/dev/zero");
}

static void open_batch(void)
{
    fd = open("/dev/cpu/msr_batch", O_RDWR);
    check(fd >= 0, "/dev/cpu/msr_batch");
}

static void do_pread(void)
{
    uint64_t result;

    check(pread(fd, &result, sizeof(result), msr) == sizeof(result), "pread");
}

static void do_pwrite(void)
{
    uint64_t on_stack = value;

    check(pwrite(fd, &on_stack, sizeof(on_stack), msr) == sizeof(on_stack), "pwrite");
}

static void do_start_stop(void)
{
    value ^= COUNTER_ENABLE;
    do_pwrite();
}

/* One call reads the register this many times. */
static void do_batch(void)
{
    static struct {
        uint16_t cpu, is_read;
        int32_t error;
        uint32_t msr;
        uint64_t value, mask;
    } operations[BATCH_OPERATIONS];
    struct {
        uint32_t count;
        void *operations;
    } batch = {BATCH_OPERATIONS, operations};

    for (size_t i = 0; !operations[BATCH_OPERATIONS - 1].is_read; i++) {
        operations[i].cpu = (uint16_t)cpu;
        operations[i].is_read = 1;
        operations[i].msr = msr;
    }
    check(ioctl(fd, _IOWR('c', 0xa2, batch), &batch) == 0, "batch");
}

static void do_open_close(void)
{
    check(close(open("/etc/passwd", O_RDONLY)) == 0, "/etc/passwd");
}

static void do_fork_exec(void)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    check(waitpid(child, &status, 0) == child && status == 0, "/bin/true");
}

/* The daemon listens on a socket named after its process, and answers each record with one. */
static void start_likwid(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pid_t daemon = fork();

    if (daemon == 0) {
        execl(LIKWID_DAEMON, LIKWID_DAEMON, NULL);
        err(1, LIKWID_DAEMON);
    }
    snprintf(address.sun_path, sizeof(address.sun_path), "/tmp/likwid-%d", daemon);
    fd = socket(AF_UNIX, SOCK_STREAM, 0);
    for (int tries = 0; connect(fd, (struct sockaddr *)&address, sizeof(address)); tries++) {
        check(tries < 500, address.sun_path);
        usleep(10000);
    }
}

static void ask_likwid(uint32_t operation)
{
    struct {
        uint32_t cpu, msr;
        uint64_t value;
        uint32_t device, operation, error, padding;
    } record = {.cpu = cpu, .msr = msr, .value = value, .operation = operation};

    check(write(fd, &record, sizeof(record)) == sizeof(record) &&
              read(fd, &record, sizeof(record)) == sizeof(record) && record.error == 0,
          LIKWID_DAEMON);
}

static void do_likwid_read(void)
{
    ask_likwid(0);
}

static void do_likwid_write(void)
{
    ask_likwid(1);
}

static int (*start_region)(const char *), (*stop_region)(const char *);

/* Under likwid-perfctr -m. */
static void start_markers(void)
{
    void *likwid = dlopen("liblikwid.so.5", RTLD_LAZY | RTLD_GLOBAL);

    check(likwid != NULL, "liblikwid");
    ((void (*)(void))dlsym(likwid, "likwid_markerInit"))();
    start_region = (int (*)(const char *))dlsym(likwid, "likwid_markerStartRegion");
    stop_region = (int (*)(const char *))dlsym(likwid, "likwid_markerStopRegion");
    atexit((void (*)(void))dlsym(likwid, "likwid_markerClose"));
}

static void do_region(void)
{
    check(start_region("work") == 0 && stop_region("work") == 0, "likwid's markers");
}

static const struct measure {
    const char *name;
    void (*prepare)(void);
    void (*call)(void);
    int calls;
    int in_thread;
} measures[] = {
    {"pread", open_device, do_pread, 200, 0},
    {"pwrite", open_device, do_pwrite, 200, 0},
    {"start-stop", open_device, do_start_stop, 200, 0},
    {"thread-pwrite", open_device, do_pwrite, 200, 1},
    {"hundred-reads", open_batch, do_batch, 4, 0},
    {"other-read", open_zero, do_pread, 200, 0},
    {"other-write", open_zero, do_pwrite, 200, 0},
    {"open-close", NULL, do_open_close, 200, 0},
    {"fork-exec", NULL, do_fork_exec, 10, 0},
    {"likwid-region", start_markers, do_region, 10, 0},
    {"likwid-read", start_likwid, do_likwid_read, 50, 0},
    {"likwid-write", start_likwid, do_likwid_write, 50, 0},
};

static double nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

/* The median batch, which leaves out those that a timer interrupt or a cold cache made longer. */
static void *print_median(void *argument)
{
    const struct measure *measure = argument;
    const char *size = getenv("CALLS");
    int calls = size ? atoi(size) : measure->calls;
    double batches[BATCHES];

    for (int batch = 0; batch < BATCHES; batch++) {
        double start = nanoseconds();

        for (int i = 0; i < calls; i++)
            measure->call();
        batches[batch] = (nanoseconds() - start) / calls;
    }
    qsort(batches, BATCHES, sizeof(*batches), compare);
    printf("%.0f\n", batches[BATCHES / 2]);
    return NULL;
}

int main(int argc, char **argv)
{
    cpu_set_t first;
    pthread_t thread;

    CPU_ZERO(&first);
    CPU_SET(0, &first);
    check(sched_setaffinity(0, sizeof(first), &first) == 0, "CPU 0");
    cpu = argc > 2 ? (unsigned)strtoul(argv[2], NULL, 0) : 0;
    msr = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 0) : 0;
    value = argc > 4 ? strtoull(argv[4], NULL, 0) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof(measures) / sizeof(*measures); i++) {
        void *measure = (void *)&measures[i];

        if (strcmp(argv[1], measures[i].name) != 0)
            continue;
        if (measures[i].prepare)
            measures[i].prepare();
        if (measures[i].in_thread)
            return pthread_create(&thread, NULL, print_median, measure) ||
                   pthread_join(thread, NULL);
        print_median(measure);
        return 0;
    }
    errx(2, "usage: measure WHAT CPU [MSR VALUE]");
}
