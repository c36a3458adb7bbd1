/* What the gate needs of a kernel, for `load` and `doctor`. It goes by the kernel's BTF and never
 * by its version: RHEL 9 calls itself 5.14, and has most of BPF from Linux 6. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct lack {
    char *message;
    const char *fix;
};

struct features {
    bool has_btf; /* without it, that is the only lack that can be told */
    bool has_compat_hook;
    struct lack *lacks;
    size_t lack_count;
};

/* Needs no privilege, and prints nothing. */
struct features features_find(void);
void features_free(struct features *features);
/* Reports each lack, and fails if there is one. */
int features_require(const struct features *features);
