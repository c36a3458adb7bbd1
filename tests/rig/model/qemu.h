/* What the model uses of QEMU 10.0. Debian ships no header for it, so it is declared here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The plugin interface. */

struct qemu_block;
struct qemu_scoreboard;

struct qemu_info {
    const char *target;
    int oldest_interface, interface;
    bool whole_system;
    int cpus, max_cpus;
};

/* One number for each virtual CPU, which translated code can add to without a call. */
struct qemu_score {
    struct qemu_scoreboard *board;
    size_t offset;
};

enum {
    QEMU_PLUGIN_INTERFACE = 4,
    QEMU_INLINE_ADD = 0,
    QEMU_CALLBACK_USES_NO_REGISTERS = 0,
    QEMU_IF_AT_LEAST = 7,
};

struct qemu_scoreboard *qemu_plugin_scoreboard_new(size_t size);
uint64_t qemu_plugin_u64_get(struct qemu_score score, unsigned cpu);
void qemu_plugin_u64_set(struct qemu_score score, unsigned cpu, uint64_t value);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin,
                                           void (*translated)(uint64_t, struct qemu_block *));
uint64_t qemu_plugin_tb_vaddr(const struct qemu_block *block);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(struct qemu_block *block, int operation,
                                                       struct qemu_score score, uint64_t operand);
void qemu_plugin_register_vcpu_tb_exec_cond_cb(struct qemu_block *block,
                                               void (*callback)(unsigned cpu, void *data),
                                               int flags, int condition, struct qemu_score score,
                                               uint64_t operand, void *data);

/* QEMU's internals. The binary exports them for its own modules, and any release may change them,
 * so the plugin checks QEMU's version first. */

struct qemu_cpu;

struct qemu_version {
    struct {
        int64_t major, minor, micro;
    } * number;
};

/* The start of CPUX86State. */
struct x86_state {
    uint64_t rax, rcx, rdx, rbx, other_registers[12], rip;
    uint8_t unused_1[0x28];
    uint32_t hidden_flags; /* the low two bits are the privilege level */
    uint8_t unused_2[0x114];
    uint64_t cr4;
};
_Static_assert(offsetof(struct x86_state, hidden_flags) == 0xb0, "as helper_rdpmc reads it");
_Static_assert(offsetof(struct x86_state, cr4) == 0x1c8, "as helper_rdpmc reads it");

/* The start of TCGHelperInfo. Translated code calls `function` to carry out the instruction. */
struct qemu_helper {
    void (*function)(struct x86_state *);
};

enum {
    QEMU_GUEST_CLOCK = 1,
    QEMU_INTERRUPT_NMI = 0x200,
};

extern struct qemu_helper helper_info_cpuid, helper_info_rdmsr, helper_info_wrmsr,
    helper_info_rdpmc;
extern __thread struct qemu_cpu *current_cpu;

struct qemu_version *qmp_query_version(void *error);
void qemu_register_reset(void (*reset)(void *), void *data);
struct qemu_cpu *qemu_get_cpu(int index);
int64_t object_property_get_int(struct qemu_cpu *cpu, const char *name, void *error);
int64_t qemu_clock_get_ns(int clock);

void helper_rdmsr(struct x86_state *state);
void helper_wrmsr(struct x86_state *state);
void cpu_x86_cpuid(struct x86_state *state, uint32_t leaf, uint32_t subleaf, uint32_t *eax,
                   uint32_t *ebx, uint32_t *ecx, uint32_t *edx);
uint64_t cpu_get_tsc(struct x86_state *state);
_Noreturn void raise_exception_err_ra(struct x86_state *state, int vector, int error_code,
                                      void *return_address);
_Noreturn void cpu_loop_exit_noexc(struct qemu_cpu *cpu);

void bql_lock_impl(const char *file, int line);
void bql_unlock(void);
int apic_msr_read(int index, uint64_t *value); /* negative unless the APIC is in x2APIC mode */
void cpu_physical_memory_rw(uint64_t address, void *buffer, uint64_t size, bool write);
void cpu_interrupt(struct qemu_cpu *cpu, int kind);
