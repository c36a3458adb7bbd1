/* The cheapest program to execute under emulation: it has no C library, and only exits. */
#include <sys/syscall.h>

__attribute__((noreturn)) void start(void)
{
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
    __builtin_unreachable();
}
