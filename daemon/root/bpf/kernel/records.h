/* What the BPF programs and their loader share. */
#pragma once

#include <linux/types.h>

#define FOLLOWED_MAX 256
#define OPENINGS_MAX 4096
#define OPEN_CALL_COUNT 3

/* The kernel's own packing of a device number. */
#define KERNEL_MINOR_BITS 20

struct opening_key {
	__u32 device;
	/* In acud's namespace, or 0. */
	__u32 pid;
	__u32 uid;
};

struct opening_details {
	__u64 mark;
	__u64 is_marked;
	char name[16];
};
