/* Makes good and bad calls on msr-safe's devices, and prints every result. It knows nothing of
 * msrgate. tests/system/msr-safe.sh compares its output with that under the real module. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* As in tests/fixtures/msr-safe-client.allowlist. */
enum {
    TAKES_FOUR_BITS = 0x1a4,
    READ_ONLY = 0x202,
    ANY_VALUE,
    SECOND_BYTE,
    SCATTERED,
    UNLISTED = 0x20f,
    ABSENT = 0x1234,
    ABSENT_ANY_VALUE,
};

struct operation {
    uint16_t cpu, is_read;
    int32_t error;
    uint32_t msr;
    uint64_t value, mask;
};

struct request {
    uint32_t count, version;
    struct operation *operations;
};

#define RUN_BATCH _IOWR('c', 0xa2, struct request)
#define BATCH_PATH "/dev/cpu/msr_batch"
#define PAGE 4096
/* The fields that only the callee should set start out as 77. */
#define READ(cpu, msr)          \
    {                           \
        cpu, 1, 77, msr, 77, 77 \
    }
#define WRITE(cpu, msr, value)     \
    {                              \
        cpu, 0, 77, msr, value, 77 \
    }

static int batch_fd, cpu_fds[2];
static uint32_t version = 0x10800;

static void say(const char *what, long result)
{
    printf("%s: %s\n", what, result < 0 ? strerrorname_np(errno) : "ok");
}

static void show_registers(void)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        printf("  CPU %u holds", cpu);
        for (uint32_t msr = READ_ONLY; msr <= SCATTERED; msr++) {
            uint64_t value = 0;

            printf(" %" PRIx64, pread(cpu_fds[cpu], &value, 8, msr) == 8 ? value : 0);
        }
        putchar('\n');
    }
}

static void show_file(const char *path)
{
    char text[4096];
    int fd = open(path, O_RDONLY);

    say(path, fd);
    for (ssize_t size; (size = read(fd, text, sizeof(text))) > 0;) {
        for (ssize_t i = 0; i < size; i++)
            printf(text[i] ? "%c" : "\\0\n", text[i]);
    }
    close(fd);
}

static void single(const char *what, uint32_t msr, uint64_t value)
{
    uint64_t found;

    printf("%s, ", what);
    say("read", pread(cpu_fds[1], &found, 8, msr));
    printf("%s, ", what);
    say("write", pwrite(cpu_fds[1], &value, 8, msr));
    show_registers();
}

static void run_batch(const char *what, struct operation *operations, uint32_t count)
{
    say(what, ioctl(batch_fd, RUN_BATCH, &(struct request){count, version, operations}));
    for (const struct operation *each = operations; each < operations + count; each++)
        printf("  %s %x on %u: %s, value %" PRIx64 ", mask %" PRIx64 "\n",
               each->is_read ? "read" : "write", each->msr, each->cpu,
               each->error ? strerrorname_np(-each->error) : "ok", each->value, each->mask);
    show_registers();
}

#define BATCH(what, ...)                               \
    run_batch(what, (struct operation[]){__VA_ARGS__}, \
              sizeof((struct operation[]){__VA_ARGS__}) / sizeof(struct operation))

static void good_batches(void)
{
    BATCH("reads", READ(0, READ_ONLY), READ(1, READ_ONLY), READ(1, SECOND_BYTE),
          READ(0, ANY_VALUE));
    BATCH("any number means a read", {0, 0x8000, 77, SCATTERED, 77, 77});
    BATCH("merged writes", WRITE(0, SECOND_BYTE, UINT64_MAX), WRITE(1, SCATTERED, UINT64_MAX),
          WRITE(1, ANY_VALUE, 0x0123456789abcdef));
    BATCH("order", READ(0, SECOND_BYTE), WRITE(0, SECOND_BYTE, 0x1111), READ(0, SECOND_BYTE),
          WRITE(0, SECOND_BYTE, 0x2222), READ(0, SECOND_BYTE));
    version = 0xdeadbeef;
    BATCH("padding in place of the version", WRITE(1, SCATTERED, 0), READ(1, SCATTERED));
    version = 0;
}

static void refused_batches(void)
{
    BATCH("an unlisted read", READ(0, READ_ONLY), READ(0, UNLISTED), READ(1, ANY_VALUE));
    BATCH("an unlisted read among writes", WRITE(0, ANY_VALUE, 1), READ(0, UNLISTED));
    BATCH("an unlisted write", WRITE(0, ANY_VALUE, 1), WRITE(0, UNLISTED, 1), READ(0, ANY_VALUE));
    BATCH("a read-only register", WRITE(0, READ_ONLY, 1), WRITE(1, ANY_VALUE, 1));
    BATCH("no such CPU", WRITE(0, ANY_VALUE, 1), READ(2, ANY_VALUE), WRITE(65535, UNLISTED, 1));
    BATCH("no such CPU among reads", READ(0, ANY_VALUE), READ(9, ANY_VALUE));
    BATCH("the last refusal counts", READ(7, ANY_VALUE), READ(0, UNLISTED), WRITE(0, READ_ONLY, 1),
          READ(0, READ_ONLY));
}

static void faulting_batches(void)
{
    BATCH("a read faults", READ(0, ABSENT), READ(0, READ_ONLY));
    BATCH("writes fault", WRITE(0, ABSENT, 1), WRITE(0, ANY_VALUE, 5),
          WRITE(1, ABSENT_ANY_VALUE, 1), WRITE(1, TAKES_FOUR_BITS, 0xf0), WRITE(1, ANY_VALUE, 6));
    BATCH("a refusal hides a fault", WRITE(0, ABSENT, 1), WRITE(0, READ_ONLY, 1));
}

static void bad_calls(void)
{
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct operation *last = (struct operation *)(pages + PAGE) - 1;
    struct request request = {1, 0, last};

    munmap(pages + PAGE, PAGE);
    *last = (struct operation)WRITE(0, ANY_VALUE, 9);
    say("another ioctl", ioctl(batch_fd, RUN_BATCH + 1, &request));
    say("no request", ioctl(batch_fd, RUN_BATCH, NULL));
    say("half a request", ioctl(batch_fd, RUN_BATCH, pages + PAGE - 8));
    say("no operation", ioctl(batch_fd, RUN_BATCH, &(struct request){0, 0, last}));
    say("no array", ioctl(batch_fd, RUN_BATCH, &(struct request){1, 0, NULL}));
    say("a short array", ioctl(batch_fd, RUN_BATCH, &(struct request){2, 0, last}));
    say("the most", ioctl(batch_fd, RUN_BATCH, &(struct request){131072, 0, last}));
    say("too many", ioctl(batch_fd, RUN_BATCH, &(struct request){131073, 0, last}));
    say("opened for writing", ioctl(open(BATCH_PATH, O_WRONLY), RUN_BATCH, &request));
    say("another file", ioctl(open("/dev/null", O_RDWR), RUN_BATCH, &request));
    say("a closed descriptor", ioctl(999, RUN_BATCH, &request));
    show_registers();
    say("opened for reading", ioctl(open(BATCH_PATH, O_RDONLY), RUN_BATCH, &request));
    show_registers();
    *last = (struct operation)READ(0, ANY_VALUE);
    mprotect(pages, PAGE, PROT_READ);
    say("a read-only array", ioctl(batch_fd, RUN_BATCH, &request));
}

int main(void)
{
    struct stat node = {0};
    uint64_t value = 0;

    show_file("/dev/cpu/msr_allowlist");
    show_file("/dev/cpu/msr_safe_version");
    say("CPU 0", cpu_fds[0] = open("/dev/cpu/0/msr_safe", O_RDWR));
    say("CPU 1", cpu_fds[1] = open("/dev/cpu/1/msr_safe", O_RDWR));
    single("read-only", READ_ONLY, 1);
    single("any value", ANY_VALUE, 0xfedcba9876543210);
    single("merged", SECOND_BYTE, 0x3333333333333333);
    single("unlisted", UNLISTED, 1);
    single("absent", ABSENT, 1);
    single("a value that faults", TAKES_FOUR_BITS, 0x10);
    say("half a read", pread(cpu_fds[0], &value, 4, ANY_VALUE));
    say("half a write", pwrite(cpu_fds[0], &value, 4, ANY_VALUE));
    say("access", access(BATCH_PATH, R_OK | W_OK));
    say("stat", stat(BATCH_PATH, &node));
    printf("a device: %d\n", S_ISCHR(node.st_mode));
    say("open", batch_fd = open(BATCH_PATH, O_RDWR));
    good_batches();
    refused_batches();
    faulting_batches();
    bad_calls();
    return 0;
}
