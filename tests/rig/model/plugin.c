/* A QEMU plugin that gives the guest a test CPU's identity, registers and counters.
 *
 * QEMU's plugin interface cannot intercept cpuid, rdmsr, wrmsr or rdpmc. So this replaces the
 * helper functions that translated code calls for them. */
#include "boxes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    GENERAL_PROTECTION = 13,
    CR4_USER_RDPMC = 1 << 8,
    RDPMC_LENGTH = 2,
};

EXPORTED int qemu_plugin_version = QEMU_PLUGIN_INTERFACE;

struct cpu cpus[MAX_CPUS];

static struct cpu *this_cpu(void)
{
    struct cpu *cpu = cpus;

    while (cpu->qemu != current_cpu)
        cpu++;
    return cpu;
}

static void on_cpuid(struct x86_state *state)
{
    uint32_t leaf = (uint32_t)state->rax, subleaf = (uint32_t)state->rcx, outputs[4];
    enum core_type type = this_cpu()->type;

    cpu_x86_cpuid(state, leaf, subleaf, &outputs[0], &outputs[1], &outputs[2], &outputs[3]);
    for (size_t i = 0; i < description.cpuid_change_count; i++) {
        const struct cpuid_change *change = &description.cpuid_changes[i];

        if (change->on[type] && change->leaf == leaf &&
            (change->every_subleaf || change->subleaf == subleaf))
            outputs[change->output] = (outputs[change->output] & change->keep) | change->set;
    }
    state->rax = outputs[0];
    state->rbx = outputs[1];
    state->rcx = outputs[2];
    state->rdx = outputs[3];
}

static uint64_t operand(const struct x86_state *state)
{
    return state->rdx << 32 | (uint32_t)state->rax;
}

static void set_result(struct x86_state *state, uint64_t value)
{
    state->rax = (uint32_t)value;
    state->rdx = value >> 32;
}

/* QEMU finds the guest's faulting instruction by the address that its helper would return to. For
 * the same reason, QEMU's own helpers must be reached by a tail call. */
static _Noreturn void fault(struct x86_state *state, const char *instruction, void *return_address)
{
    if (description.log_faults)
        fprintf(stderr, "model: CPU %u: %s %#" PRIx32 " faults; edx:eax is %#" PRIx64 "\n",
                this_cpu()->index, instruction, (uint32_t)state->rcx, operand(state));
    raise_exception_err_ra(state, GENERAL_PROTECTION, 0, return_address);
}

static void on_rdmsr(struct x86_state *state)
{
    struct cpu *cpu = this_cpu();
    struct msr *msr = find_msr((uint32_t)state->rcx);
    uint64_t value;

    if (msr && msr->on[cpu->type].kind == KIND_QEMU)
        __attribute__((musttail)) return helper_rdmsr(state);
    if (msr && msr->on[cpu->type].kind == KIND_TSC)
        value = cpu_get_tsc(state);
    else if (!msr || !read_register(cpu, msr, &value))
        fault(state, "rdmsr", __builtin_return_address(0));
    set_result(state, value);
}

static void on_wrmsr(struct x86_state *state)
{
    struct cpu *cpu = this_cpu();
    struct msr *msr = find_msr((uint32_t)state->rcx);

    if (msr && msr->on[cpu->type].kind == KIND_QEMU)
        __attribute__((musttail)) return helper_wrmsr(state);
    if (!msr || !write_register(cpu, msr, operand(state)))
        fault(state, "wrmsr", __builtin_return_address(0));
}

static void on_rdpmc(struct x86_state *state)
{
    struct cpu *cpu = this_cpu();
    bool allowed = state->cr4 & CR4_USER_RDPMC || !(state->hidden_flags & 3);
    uint64_t value;

    catch_up(cpu);
    if (!allowed || !(read_counter_by_number(&cpu->counters, (uint32_t)state->rcx, &value) ||
                      read_box_by_number(cpu, (uint32_t)state->rcx, &value)))
        fault(state, "rdpmc", __builtin_return_address(0));
    set_result(state, value);
    /* QEMU's own rdpmc always faults, so there is no translated code to return to. */
    state->rip += RDPMC_LENGTH;
    cpu_loop_exit_noexc(cpu->qemu);
}

static bool same_as_previous(const struct cpu *cpu, const char *property)
{
    return cpu->index > 0 && object_property_get_int(cpu->qemu, property, NULL) ==
                                 object_property_get_int(cpu[-1].qemu, property, NULL);
}

/* Runs before the guest starts, and when it reboots. QEMU numbers CPUs core by core. */
static void on_reset(void *data)
{
    (void)data;
    reset_boxes();
    for (unsigned i = 0; i < MAX_CPUS && qemu_get_cpu((int)i); i++) {
        struct cpu *cpu = &cpus[i];

        cpu->qemu = qemu_get_cpu((int)i);
        cpu->index = i;
        cpu->type = object_property_get_int(cpu->qemu, "core-id", NULL) % 2 ? LITTLE : BIG;

        bool same_package = same_as_previous(cpu, "socket-id");
        bool same_die = same_package && same_as_previous(cpu, "die-id");
        bool same_core = same_die && same_as_previous(cpu, "core-id");

        cpu->first_in[SCOPE_THREAD] = i;
        cpu->first_in[SCOPE_CORE] = same_core ? cpu[-1].first_in[SCOPE_CORE] : i;
        cpu->first_in[SCOPE_DIE] = same_die ? cpu[-1].first_in[SCOPE_DIE] : i;
        cpu->package = (unsigned)object_property_get_int(cpu->qemu, "socket-id", NULL);
        cpu->first_in[SCOPE_PACKAGE] = same_package ? cpu[-1].first_in[SCOPE_PACKAGE] : i;
        reset_registers(cpu);
    }
}

/* Each argument is NAME=FILE. The files are read in order, whatever their NAME. */
EXPORTED int qemu_plugin_install(uint64_t plugin, const struct qemu_info *info, int argc,
                                 char **argv)
{
    const struct qemu_version *version = qmp_query_version(NULL);

    if (version->number->major != 10 || version->number->minor != 0) {
        fputs("model: this QEMU is not 10.0; check tests/rig/model/qemu.h against it\n", stderr);
        return -1;
    }
    if (info->max_cpus > MAX_CPUS) {
        fprintf(stderr, "model: a guest can have at most %d CPUs\n", MAX_CPUS);
        return -1;
    }
    for (int i = 0; i < argc; i++)
        read_description(strchr(argv[i], '=') + 1);
    helper_info_cpuid.function = on_cpuid;
    helper_info_rdmsr.function = on_rdmsr;
    helper_info_wrmsr.function = on_wrmsr;
    helper_info_rdpmc.function = on_rdpmc;
    qemu_register_reset(on_reset, NULL);
    watch_execution(plugin);
    return 0;
}
