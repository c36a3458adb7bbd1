/* A threaded application with likwid's markers. On each of two CPUs a thread passes three times
 * through the region "work", and runs 200,000,000 instructions there in all. It also sleeps there,
 * so that the region lasts long enough to measure power.
 *
 * It opens likwid at run time, so that one build runs with each version in the guests' images. */
#include "../counting.h"
#include "util/report.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <unistd.h>

#define ROUNDS 3
#define SLEEP_MICROSECONDS 300000

static void *likwid;
static _Atomic int failures;

#define CALL(name) ((void (*)(void))dlsym(likwid, name))()
#define MARK(name) ((int (*)(const char *))dlsym(likwid, name))("work")

/* likwid-perfctr pins the same thread to the same CPU, but only after the thread has started. */
static void *work(void *cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((uintptr_t)cpu, &only);
    failures += sched_setaffinity(0, sizeof(only), &only) != 0;
    CALL("likwid_markerThreadInit");
    for (int round = 0; round < ROUNDS; round++) {
        failures += MARK("likwid_markerStartRegion") != 0;
        run_instructions(LOOP_INSTRUCTIONS / ROUNDS);
        usleep(SLEEP_MICROSECONDS);
        failures += MARK("likwid_markerStopRegion") != 0;
    }
    return NULL;
}

int main(void)
{
    pthread_t second;

    likwid = dlopen("liblikwid.so.5", RTLD_LAZY | RTLD_GLOBAL);
    if (!likwid)
        return failure(1, "%s", dlerror());
    CALL("likwid_markerInit");
    if (pthread_create(&second, NULL, work, (void *)1))
        return failure(1, "cannot start a thread");
    work((void *)0);
    pthread_join(second, NULL);
    CALL("likwid_markerClose");
    return failures != 0;
}
