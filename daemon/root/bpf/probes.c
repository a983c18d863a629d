#include "daemon/root/bpf/probes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The analyser assumes that a system header's functions free nothing, and would see a leak. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include "daemon/root/bpf/kernel/records.h"
#include "daemon/root/bpf/probes.skeleton.h"
#include "proto/support/failure.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

struct probes {
	struct probes_bpf *programs;
	unsigned followed_count;
	uint64_t lost_openings;
};

static int load(struct probes_bpf *programs)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return -errno;
	programs->rodata->pid_namespace_inode = (uint32_t) namespace.st_ino;
	programs->rodata->open_calls[0] = SYS_openat;
	programs->rodata->open_calls[1] = SYS_openat2;
#ifdef SYS_open
	programs->rodata->open_calls[2] = SYS_open;
#else
	programs->rodata->open_calls[2] = SYS_openat;
#endif
	bpf_program__set_autoattach(programs->progs.on_call_exit, false);

	int result = probes_bpf__load(programs);
	return result ? result : probes_bpf__attach(programs);
}

struct probes *probes_create(GError **why)
{
	if (access(KERNEL_TYPES, R_OK)) {
		failure_set(why, "the kernel does not describe its types in " KERNEL_TYPES);
		return NULL;
	}
	/* An embedded daemon shares the user's terminal. */
	libbpf_set_print(NULL);

	struct probes *probes = g_new0(struct probes, 1);
	probes->programs = probes_bpf__open();

	int result = probes->programs ? load(probes->programs) : -errno;
	if (!result)
		return probes;
	if (result == -EPERM)
		failure_set(why, "acud may not use BPF, which takes CAP_BPF and CAP_PERFMON");
	else
		failure_set(why, "the kernel refuses acud's BPF programs (%s)",
			    g_strerror(-result));
	probes_destroy(probes);
	return NULL;
}

void probes_destroy(struct probes *probes)
{
	probes_bpf__destroy(probes->programs);
	g_free(probes);
}

void probes_mark(struct probes *probes, pid_t pid, uint64_t mark)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return;
	bpf_map__update_elem(probes->programs->maps.marks, &pidfd, sizeof(pidfd), &mark,
			     sizeof(mark), BPF_ANY);
	close(pidfd);
}

bool probes_read_mark(const struct probes *probes, pid_t pid, uint64_t *mark)
{
	int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return false;

	int result = bpf_map__lookup_elem(probes->programs->maps.marks, &pidfd, sizeof(pidfd), mark,
					  sizeof(*mark), 0);
	close(pidfd);
	return !result;
}

static uint32_t kernel_number(dev_t device)
{
	return major(device) << KERNEL_MINOR_BITS | minor(device);
}

void probes_rest(struct probes *probes)
{
	if (probes && !probes->followed_count)
		g_clear_pointer(&probes->programs->links.on_call_exit, bpf_link__destroy);
}

bool probes_follow(struct probes *probes, dev_t device)
{
	struct probes_bpf *programs = probes->programs;
	uint32_t key = kernel_number(device);
	uint8_t nothing = 0;

	if (!programs->links.on_call_exit)
		programs->links.on_call_exit = bpf_program__attach(programs->progs.on_call_exit);

	bool follows = programs->links.on_call_exit &&
		       !bpf_map__update_elem(programs->maps.followed, &key, sizeof(key), &nothing,
					     sizeof(nothing), BPF_NOEXIST);
	probes->followed_count += follows;
	return follows;
}

void probes_stop_following(struct probes *probes, dev_t device)
{
	uint32_t key = kernel_number(device);

	if (!bpf_map__delete_elem(probes->programs->maps.followed, &key, sizeof(key), 0))
		probes->followed_count--;
}

bool probes_take_openings(struct probes *probes,
			  void (*take)(void *owner, const struct opening *opening), void *owner)
{
	const struct bpf_map *map = probes->programs->maps.openings;
	struct opening_details details;
	struct opening_key key;
	unsigned taken = 0;

	for (; taken < OPENINGS_MAX && !bpf_map__get_next_key(map, NULL, &key, sizeof(key));
	     taken++) {
		if (bpf_map__lookup_elem(map, &key, sizeof(key), &details, sizeof(details), 0) ||
		    bpf_map__delete_elem(map, &key, sizeof(key), 0))
			return false;

		const uint64_t mark = details.mark;
		take(owner, &(struct opening){
				    makedev(key.device >> KERNEL_MINOR_BITS,
					    key.device & ((1U << KERNEL_MINOR_BITS) - 1)),
				    (pid_t)key.pid,
				    key.uid,
				    details.is_marked ? &mark : NULL,
				    details.name,
			    });
	}

	uint64_t lost_before = probes->lost_openings;
	probes->lost_openings = probes->programs->bss->lost_openings;
	return taken < OPENINGS_MAX && probes->lost_openings == lost_before;
}
