/* Macros for replacing a function of libc. The library exports only such replacements. */
#pragma once

#include <dlfcn.h>

#define EXPORT __attribute__((visibility("default")))
/* On x86-64, libc's functions for large files are the plain ones under a second name. */
#define EXPORT_ALIAS(name, original) \
    EXPORT __typeof__(original)(name) __attribute__((alias(#original)))

/* Looks up libc's original function at start-up, because dlsym is not async-signal-safe. */
#define INTERPOSE(name)                                            \
    static __typeof__(name) *_Atomic next_##name;                  \
    __attribute__((constructor)) static void find_##name(void)     \
    {                                                              \
        next_##name = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
    }

/* Another library's constructor may call before ours has run. */
#define NEXT(name) (next_##name ? next_##name : (find_##name(), next_##name))
