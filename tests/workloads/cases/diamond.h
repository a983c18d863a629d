/*
 * A hand-built graph: top, then left beside a child graph with right, then bottom.
 * In the form "with-transfers", a fill and a copy come before left.
 */
#pragma once

#include <algorithm>

#include "common.h"

constexpr unsigned wide_count = 1 << 22;
constexpr unsigned narrow_count = 1024;

struct diamond_arrays {
	unsigned *trunk, *left, *right;
};

/* What the updates change. */
struct diamond_settings {
	unsigned step, top_threads, right_threads;
};

struct diamond {
	bool has_transfers;
	diamond_arrays arrays;
	numbers trunk, left, right;
};

__global__ void diamond_top(diamond_arrays arrays, unsigned step)
{
	arrays.trunk[position()] += step;
}

__global__ void diamond_left(diamond_arrays arrays, unsigned)
{
	arrays.left[position()] += arrays.trunk[position()];
}

__global__ void diamond_right(diamond_arrays arrays, unsigned)
{
	arrays.right[position()] += arrays.trunk[position()];
}

__global__ void diamond_bottom(diamond_arrays arrays, unsigned)
{
	arrays.trunk[position()] +=
		arrays.left[position() % narrow_count] + arrays.right[position()];
}

static void advance_model(diamond &model, const diamond_settings &settings)
{
	for (unsigned i = 0; i < settings.top_threads; i++)
		model.trunk[i] += settings.step;
	if (model.has_transfers) {
		model.left.assign(narrow_count, 9);
		std::copy_n(model.trunk.begin(), narrow_count / 2, model.left.begin());
	}
	for (unsigned i = 0; i < narrow_count; i++)
		model.left[i] += model.trunk[i];
	for (unsigned i = 0; i < settings.right_threads; i++)
		model.right[i] += model.trunk[i];
	for (unsigned i = 0; i < wide_count; i++)
		model.trunk[i] += model.left[i % narrow_count] + model.right[i];
}

static cudaKernelNodeParams describe_node(void (*kernel)(diamond_arrays, unsigned),
					  unsigned threads, void **arguments)
{
	return { (void *)kernel, threads / block_threads, block_threads, 0, arguments, nullptr };
}

static cudaGraphNode_t add_transfers(cudaGraph_t graph, cudaGraphNode_t top,
				     const diamond_arrays &arrays)
{
	const cudaMemsetParams nines = { arrays.left, 0, 9, sizeof(unsigned), narrow_count, 1 };
	cudaGraphNode_t fill, copy;

	CHECK(cudaGraphAddMemsetNode(&fill, graph, &top, 1, &nines));
	CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &fill, 1, arrays.left, arrays.trunk,
				       narrow_count / 2 * sizeof(unsigned),
				       cudaMemcpyDeviceToDevice));
	return copy;
}

static cudaGraph_t build_diamond(diamond &model, diamond_settings settings, cudaGraphNode_t *top)
{
	void *arguments[] = { &model.arrays, &settings.step };
	auto add_kernel = [&](cudaGraph_t graph, auto kernel, unsigned threads,
			      std::vector<cudaGraphNode_t> after) {
		const cudaKernelNodeParams parameters = describe_node(kernel, threads, arguments);
		cudaGraphNode_t node;

		CHECK(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(),
					     &parameters));
		return node;
	};
	cudaGraph_t graph, child;
	cudaGraphNode_t right;

	CHECK(cudaGraphCreate(&graph, 0));
	*top = add_kernel(graph, diamond_top, settings.top_threads, {});

	cudaGraphNode_t before_left =
		model.has_transfers ? add_transfers(graph, *top, model.arrays) : *top;
	cudaGraphNode_t left = add_kernel(graph, diamond_left, narrow_count, { before_left });

	CHECK(cudaGraphCreate(&child, 0));
	add_kernel(child, diamond_right, settings.right_threads, {});
	CHECK(cudaGraphAddChildGraphNode(&right, graph, top, 1, child));
	CHECK(cudaGraphDestroy(child));
	add_kernel(graph, diamond_bottom, wide_count, { left, right });
	return graph;
}

static void run_diamond(const char *form)
{
	diamond model = { !strcmp(form, "with-transfers"),
			  {},
			  count_up(wide_count),
			  numbers(narrow_count),
			  numbers(wide_count) };
	diamond_settings settings = { 1, wide_count, wide_count };
	cudaStream_t stream = create_stream();
	cudaGraphExec_t executable;
	cudaGraphNode_t top;
	auto launch = [&] {
		CHECK(cudaGraphLaunch(executable, stream));
		advance_model(model, settings);
	};

	model.arrays = { upload(model.trunk), upload(model.left), upload(model.right) };
	cudaGraph_t graph = build_diamond(model, settings, &top);
	CHECK(cudaGraphInstantiate(&executable, graph));
	launch();
	launch();

	settings = { 5, wide_count / 2, wide_count };
	void *arguments[] = { &model.arrays, &settings.step };
	const cudaKernelNodeParams changed =
		describe_node(diamond_top, settings.top_threads, arguments);
	CHECK(cudaGraphExecKernelNodeSetParams(executable, top, &changed));
	launch();

	settings = { 7, wide_count / 4, wide_count / 2 };
	cudaGraph_t successor = build_diamond(model, settings, &top);
	cudaGraphExecUpdateResultInfo outcome;
	CHECK(cudaGraphExecUpdate(executable, successor, &outcome));
	/* An executable graph outlives the graphs that it was made from. */
	CHECK(cudaGraphDestroy(graph));
	CHECK(cudaGraphDestroy(successor));
	launch();

	expect_on_device("trunk", model.arrays.trunk, model.trunk, stream);
	expect_on_device("left", model.arrays.left, model.left, stream);
	expect_on_device("right", model.arrays.right, model.right, stream);
}
