/* What the agent knows about a function that the program launches. */
#pragma once

#include "agent/base/number_map.h"
#include "agent/cuda/driver/reason.h"
#include "agent/cuda/program/context.h"
#include "agent/cuda/program/cubin.h"
#include "agent/session/function.h"

struct parameter {
	size_t offset;
	size_t size;
};

/* For the host or for other work. In the order of the risk. */
enum waiting {
	WAITING_IMPOSSIBLE,
	/* It has only plain loops, its library is known, or it calls the driver. */
	WAITING_UNLIKELY,
	/* Its code has not been read. */
	WAITING_UNKNOWN,
	WAITING_POSSIBLE,
};

struct kernel {
	CUcontext context;
	/* As the program names it: a CUfunction or a CUkernel. */
	CUfunction handle;
	/* It has been launched with the warp sampler enabled; see source_enable_sampler(). */
	bool is_known_to_sampler;
	/* By a call of its own, rather than in a graph. */
	bool has_been_launched;
	/* See unused_pointers.h. A bit stands for every 64th word of the arguments. */
	uint64_t unused_pinned_words;
	bool uses_pinned_memory;
	/* A bit for each form of launch that has ended by itself; see wait_check.h. */
	unsigned checked_forms;

	/* The rest is set by kernel_inspect(). */
	CUfunction loaded;
	/* May be NULL. */
	CUmodule module;
	const struct function *function;
	/* Tells apart the compiled variants that share its name. */
	uint64_t variant;
	int registers;
	int static_shared_bytes;
	int stack_bytes;
	bool is_collective;
	/* Zero unless its binary fixes it. */
	struct cubin_shape shape;
	VECTOR(struct parameter) parameters;
	size_t parameter_bytes;
	/* Why it must run only once. */
	enum reason hazard;
	size_t name_hash;
	/* Of every loaded binary that has its name; see cubin.h. */
	unsigned traits;
	bool is_in_loaded_binary;
	bool polls_within_launch;
};

struct kernels {
	/* A tree, by handle and context. */
	void *known;
	bool has_uninspected;
	/* Modules whose globals are in the memory map. */
	VECTOR(CUmodule) mapped_modules;
	/* Modules whose code a launch has shown. One that reuses a handle is read as it loads. */
	struct number_map shown_modules;
};

/* Makes no driver call, so it is safe in a capture. NULL without memory. */
struct kernel *kernel_notice(struct program *program, CUcontext context, CUfunction handle);

/* Also adds the globals of its module to the memory map. Its context must be current. */
bool kernel_inspect(struct program *program, struct kernel *kernel, const char *fallback_name);

/* At the entry of its launch call. Makes no driver call. */
void kernel_note_launch(struct program *program, struct kernel *kernel);

/* Undoes that for every kernel, so that the next launch of each counts as its first. */
void kernel_forget_launches(struct program *program);

/* For an inspected kernel. If its binary was loaded unseen, only a launch call shows its code. */
enum waiting kernel_waiting(struct program *program, const struct kernel *kernel, bool is_in_graph);

/* Turns the grid and the block of a launch call into those that the GPU runs. */
void kernel_correct_shape(const struct kernel *kernel, uint64_t grid[3], uint64_t block[3]);

/* Launches that were not profiled may have handed out the addresses of their globals. */
void kernel_inspect_noticed(struct program *program);

/* Call it before handles become invalid, and as a session ends. */
void kernel_forget_all(struct program *program);
