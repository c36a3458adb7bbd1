/* A system call without libc's wrapper, which costs instructions and which this library replaces.
 */
#pragma once

/* Returns a negative errno on failure, and leaves errno alone. */
static inline long raw_syscall(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}
