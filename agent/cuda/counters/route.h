/* One way to a device's counters. counters.c has the lease, and knows which pass is next. */
#pragma once

#include "agent/cuda/counters/counters.h"

struct hold {
	struct context *context;
	enum counted counted;
	unsigned capacity;
	unsigned next_pass;
	Acu__SourcePass source_pass;
	/* Set by a route when acud turns a step down. It lasts. */
	const char *objection;
};

/* As the functions of counters.h. */
struct route {
	/* Lowers the capacity if it has to. Returns why not, as a string that lasts, or NULL. */
	const char *(*start_up)(struct hold *hold);
	/* Also after a failed start_up(). The context is current if `is_entered`. */
	void (*shut_down)(bool is_entered);
	bool (*rewind_to)(unsigned pass);
	bool (*start_pass)(void);
	/* `launch_count` matters only in the first pass since the rewind. */
	bool (*stop_pass)(bool is_first, unsigned launch_count);
	bool (*begin_span)(unsigned index);
	bool (*end_span)(void);
	/* Only where kernels do not bound themselves. */
	bool (*drop_span)(void);
	/* NULL unless it holds exactly one range for each launch. */
	const uint8_t *(*read)(unsigned launch_count, size_t *size);
};

extern const struct route context_route, device_route;
/* It neither rewinds nor reads: it sends each launch's readings at once. */
extern const struct route source_route;

/* Returns why this process cannot read counters, or NULL and the chip's name. */
const char *context_route_probe(CUcontext context, CUdevice device, const char **chip);
