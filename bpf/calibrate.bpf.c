/* Attached only while the loader probes the kernel. They copy the stack and some flags during the
 * loader's own calls, and cancel those calls before they reach a register. */
#include "bpf/hidden_page.h"

char LICENSE[] SEC("license") = "GPL";

/* The loader's calls are those that root makes with this buffer. */
__u64 probe_buffer;
struct stack_sample sample;
__u64 probe_mapping;
struct memory_sample memory;
__u64 direct_map;
__u64 resctrl_mounts;

INLINE bool is_probe(__u64 buffer)
{
    return buffer == probe_buffer && (__u32)bpf_get_current_uid_gid() == 0;
}

INLINE int take_sample(void *context)
{
    __u64 base = address_of(context);

    bpf_get_stack(context, sample.return_addresses, sizeof(sample.return_addresses), 0);
    /* Word by word, since the stack may end sooner. */
    for (__u32 i = 0; i < SAMPLE_WORDS; i++)
        bpf_probe_read_kernel(&sample.stack[i], sizeof(__u64), (const __u64 *)base + i);
    sample.context = base;
    return -ECANCELED;
}

static long sample_mapping(struct task_struct *task, struct vm_area_struct *vma, void *unused)
{
    (void)task;
    (void)unused;
    memory.mapping_flags = vma->vm_flags;
    return 0;
}

INLINE void sample_memory(struct task_struct *task)
{
    __u64 unused = 0;

    memory.flags = memory_flags(task->mm);
    bpf_find_vma(task, probe_mapping, sample_mapping, &unused, 0);
    memory.page = read_hidden_page(direct_map, 0, probe_mapping, &memory.value);
}

/* The loader runs this one by hand. kernel.kptr_restrict=2 makes it find nothing. */
SEC("syscall")
int find_direct_map(void *unused)
{
    char name[] = "page_offset_base";
    __u64 variable = 0;

    (void)unused;
    if (!bpf_kallsyms_lookup_name(name, sizeof(name), 0, &variable))
        read_word(variable, &direct_map);
    return 0;
}

/* Likewise. The variable is a static key, whose first word is the count. */
SEC("syscall")
int find_resctrl(void *unused)
{
    char name[] = "rdt_enable_key";
    __u64 variable = 0;

    (void)unused;
    if (!bpf_kallsyms_lookup_name(name, sizeof(name), 0, &variable))
        resctrl_mounts = variable;
    return 0;
}

INLINE int note_position(const void *buffer, const void *position)
{
    if (is_probe(address_of(buffer)))
        sample.position = address_of(position);
    return 0;
}

SEC("fentry/vfs_read")
int find_read(const unsigned long long *arguments)
{
    return note_position((const void *)arguments[1], (const void *)arguments[3]);
}

SEC("fentry/vfs_write")
int find_write(const unsigned long long *arguments)
{
    return note_position((const void *)arguments[1], (const void *)arguments[3]);
}

SEC("lsm/file_permission")
int BPF_PROG(sample_transfer, struct file *file)
{
    if (!is_msr_device(file->f_inode) ||
        !is_probe(syscall_registers(bpf_get_current_task_btf())->si))
        return 0;
    sample_memory(bpf_get_current_task_btf());
    return take_sample(ctx);
}

SEC("lsm/locked_down")
int BPF_PROG(sample_ioctl, int reason)
{
    if (reason != (int)bpf_core_enum_value(enum lockdown_reason, LOCKDOWN_MSR) ||
        !is_probe(syscall_registers(bpf_get_current_task_btf())->dx))
        return 0;
    return take_sample(ctx);
}
