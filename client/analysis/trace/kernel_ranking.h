/* The kernels of a trace that take the most device time, and what is typical of each. */
#pragma once

#include "client/analysis/profile/kernel_key.h"
#include "client/analysis/trace/duration_totals.h"
#include "client/cli/options.h"
#include "client/report/trace_reader.h"

struct ranked_kernel {
	char *mangled;
	char *demangled;
	/* As in Acu__Kernel, and whether the trace has others of this name. */
	uint32_t registers;
	bool has_variants;
	struct durations all;
	bool is_in_graph;
	/* The shape whose launches take the most time. */
	struct launch_shape shape;
	struct durations of_shape;
	uint64_t median_ns;
};

struct kernel_ranking {
	/* Of struct ranked_kernel, the greatest total first. */
	GArray *kernels;
	/* Of all kernels, whatever the filters leave. */
	uint64_t total_ns;
	/* Launches were dropped from the trace, or it is partial. */
	bool is_incomplete;
};

/* Ranks up to --top kernels. Call kernel_ranking_finish() whether or not it succeeds. */
bool kernel_ranking_make(struct kernel_ranking *ranking, const struct report_source *trace,
			 const struct options *options, GError **error);
void kernel_ranking_finish(struct kernel_ranking *ranking);

/* NULL if it is not among them. Registers count only for a kernel that has variants. */
struct ranked_kernel *kernel_ranking_find(const struct kernel_ranking *ranking, const char *mangled,
					  uint32_t registers);
