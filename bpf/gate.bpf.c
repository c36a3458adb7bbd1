/* The gate's programs. Every refusal comes from an LSM program, because the kernel may skip the
 * other kinds. It stops at the first program that refuses, so none needs an earlier one's result.
 * docs/security.md gives each guard with its reason. */
#include "bpf/admin.h"
#include "bpf/history.h"
#include "bpf/ioctl.h"
#include "bpf/open.h"
#include "bpf/transfer.h"

char LICENSE[] SEC("license") = "GPL";
