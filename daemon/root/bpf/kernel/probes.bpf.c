/* Runs in the kernel: hands marks down to children, and notes who opens certain devices. */
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "daemon/root/bpf/kernel/kernel_types.h"
#include "daemon/root/bpf/kernel/records.h"

#define PID_LEVELS_MAX 33
#define FILE_TYPE_MASK 0170000
#define FILE_TYPE_CHARACTER 0020000

/* The kernel lets only programs under a GPL-compatible licence read its structures. */
char licence[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 pid_namespace_inode;
const volatile __s64 open_calls[OPEN_CALL_COUNT];
__u64 lost_openings;

/* On the leader of each process. The kernel frees a mark with its process. */
struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, __u64);
} marks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, FOLLOWED_MAX);
	__type(key, __u32);
	__type(value, __u8);
} followed SEC(".maps");

/* Not a queue, so that opening a device in a loop makes no work for acud. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, OPENINGS_MAX);
	__type(key, struct opening_key);
	__type(value, struct opening_details);
} openings SEC(".maps");

int on_fork(const __u64 *arguments);
int on_call_exit(const __u64 *arguments);

SEC("tp_btf/sched_process_fork")
int on_fork(const __u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	__u64 *mark = bpf_task_storage_get(&marks, parent->group_leader, NULL, 0);

	if (mark && child->pid == child->tgid)
		bpf_task_storage_get(&marks, child, mark, BPF_LOCAL_STORAGE_GET_F_CREATE);
	return 0;
}

static int is_open_call(const struct pt_regs *registers)
{
	__s64 call = bpf_core_field_exists(registers->orig_ax) ? (__s64)registers->orig_ax
							       : registers->syscallno;

	return call == open_calls[0] || call == open_calls[1] || call == open_calls[2];
}

/* 0 unless it is a character device. */
static __u32 device_behind(struct task_struct *task, __u64 fd)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct file *file = NULL;

	if (fd >= BPF_CORE_READ(table, max_fds))
		return 0;
	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);

	struct inode *inode = BPF_CORE_READ(file, f_inode);
	if ((BPF_CORE_READ(inode, i_mode) & FILE_TYPE_MASK) != FILE_TYPE_CHARACTER)
		return 0;
	return BPF_CORE_READ(inode, i_rdev);
}

static __u32 pid_for_acud(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	const char *numbers = (const char *)pid + bpf_core_field_offset(pid->numbers);
	unsigned depth = BPF_CORE_READ(pid, level);

	for (__u64 level = 0; level < PID_LEVELS_MAX && level <= depth; level++) {
		const struct upid *number =
			(const void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace_inode)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_call_exit(const __u64 *arguments)
{
	if (!is_open_call((void *)arguments[0]))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct opening_key key = { .device = device_behind(task, arguments[1]) };
	struct opening_details details = { 0 };

	if (!key.device || !bpf_map_lookup_elem(&followed, &key.device))
		return 0;
	key.pid = pid_for_acud(task);
	key.uid = (__u32)bpf_get_current_uid_gid();
	bpf_get_current_comm(details.name, sizeof(details.name));

	const __u64 *mark = bpf_task_storage_get(&marks, task->group_leader, NULL, 0);
	if (mark) {
		details.mark = *mark;
		details.is_marked = 1;
	}
	if (bpf_map_update_elem(&openings, &key, &details, BPF_ANY))
		__sync_fetch_and_add(&lost_openings, 1);
	return 0;
}
