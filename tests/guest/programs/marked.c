/* A threaded application with likwid's markers, one thread for each of two CPUs. It opens likwid
 * at run time, so that the machine which builds the tests does not need it. */
#include "util/report.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>

#define THREADS 2
#define ROUNDS 3

static void *likwid;
static _Atomic int failures;

#define CALL(name) ((void (*)(void))dlsym(likwid, name))()
#define MARK(name) ((int (*)(const char *))dlsym(likwid, name))("work")

static void *work(void *cpu)
{
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((uintptr_t)cpu, &only);
    failures += sched_setaffinity(0, sizeof(only), &only) != 0;
    CALL("likwid_markerThreadInit");
    for (int round = 0; round < ROUNDS; round++) {
        failures += MARK("likwid_markerStartRegion") != 0;
        failures += MARK("likwid_markerStopRegion") != 0;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];

    likwid = dlopen("liblikwid.so.5", RTLD_LAZY | RTLD_GLOBAL);
    if (!likwid)
        return failure(1, "%s", dlerror());
    CALL("likwid_markerInit");
    for (uintptr_t cpu = 0; cpu < THREADS; cpu++) {
        if (pthread_create(&threads[cpu], NULL, work, (void *)cpu))
            return failure(1, "cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CALL("likwid_markerClose");
    return failures != 0;
}
