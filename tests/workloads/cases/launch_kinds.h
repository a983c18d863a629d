/*
 * Kernels that need more than a plain launch. Each sets data[i] to data[i ^ partner] + 1, in place.
 * The form is "plain", or "captured" for one graph of all the launches.
 */
#pragma once

#include <cooperative_groups.h>
#include <cuda.h>

#include "common.h"

/* Odd, so that the exchanges do not cancel out. */
constexpr unsigned exchange_launches = 3;
constexpr unsigned exchange_blocks = 64;
constexpr unsigned exchange_count = exchange_blocks * block_threads;
constexpr unsigned tile_columns = 32;
constexpr unsigned tile_rows = block_threads / tile_columns;

__global__ void exchange_in_grid(unsigned *data)
{
	unsigned value = data[position() ^ (exchange_count / 2)];

	cooperative_groups::this_grid().sync();
	data[position()] = value + 1;
}

__global__ void exchange_in_cluster(unsigned *data)
{
#if __CUDA_ARCH__ >= 900
	__shared__ unsigned values[block_threads];
	cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();

	values[threadIdx.x] = data[position()];
	cluster.sync();
	data[position()] =
		cluster.map_shared_rank(values, cluster.block_rank() ^ 1)[threadIdx.x] + 1;
	/* A block's shared memory must outlive its readers. */
	cluster.sync();
#endif
}

__global__ void increment_tiles(const __grid_constant__ CUtensorMap map)
{
#if __CUDA_ARCH__ >= 900
	__shared__ alignas(128) unsigned tile[block_threads];
	__shared__ uint64_t barrier;
	const unsigned tile_at = __cvta_generic_to_shared(tile);
	const unsigned barrier_at = __cvta_generic_to_shared(&barrier);
	const unsigned column = 0, row = blockIdx.x * tile_rows;

	if (!threadIdx.x)
		asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;\n"
			     "fence.proxy.async.shared::cta;\n"
			     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n"
			     "cp.async.bulk.tensor.2d.shared::cluster.global"
			     ".mbarrier::complete_tx::bytes [%2], [%3, {%4, %5}], [%0];"
			     :
			     : "r"(barrier_at), "r"((unsigned)sizeof(tile)), "r"(tile_at),
			       "l"(&map), "r"(column), "r"(row)
			     : "memory");
	__syncthreads();
	spin_until([=] {
		unsigned has_arrived;

		asm volatile("{ .reg .pred done;\n"
			     "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;\n"
			     "selp.u32 %0, 1, 0, done; }"
			     : "=r"(has_arrived)
			     : "r"(barrier_at)
			     : "memory");
		return has_arrived;
	});
	tile[threadIdx.x]++;
	asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
	__syncthreads();
	if (!threadIdx.x)
		asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
			     " [%0, {%1, %2}], [%3];\n"
			     "cp.async.bulk.commit_group;\n"
			     "cp.async.bulk.wait_group 0;"
			     :
			     : "l"(&map), "r"(column), "r"(row), "r"(tile_at)
			     : "memory");
#endif
}

static void run_exchange(const char *form, unsigned partner,
			 void (*launch)(unsigned *, cudaStream_t))
{
	const bool is_captured = !strcmp(form, "captured");
	numbers expected = count_up(exchange_count);
	unsigned *data = upload(expected);
	cudaStream_t stream = create_stream();

	if (is_captured)
		CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (unsigned i = 0; i < exchange_launches; i++)
		launch(data, stream);
	if (is_captured) {
		cudaGraphExec_t executable;
		cudaGraph_t graph;

		CHECK(cudaStreamEndCapture(stream, &graph));
		CHECK(cudaGraphInstantiate(&executable, graph));
		CHECK(cudaGraphLaunch(executable, stream));
	}
	finish_launches();
	for (unsigned &value : expected)
		value = (value ^ partner) + exchange_launches;
	expect_on_device("data", data, expected, stream);
}

static void run_cooperative(const char *form)
{
	run_exchange(form, exchange_count / 2, [](unsigned *data, cudaStream_t stream) {
		void *arguments[] = { &data };

		CHECK(cudaLaunchCooperativeKernel((void *)exchange_in_grid, exchange_blocks,
						  block_threads, arguments, 0, stream));
	});
}

static void run_cluster(const char *form)
{
	run_exchange(form, block_threads, [](unsigned *data, cudaStream_t stream) {
		cudaLaunchAttribute pairs = {};
		const cudaLaunchConfig_t configuration = { exchange_blocks, block_threads, 0,
							   stream,          &pairs,        1 };

		pairs.id = cudaLaunchAttributeClusterDimension;
		pairs.val.clusterDim = { 2, 1, 1 };
		CHECK(cudaLaunchKernelEx(&configuration, exchange_in_cluster, data));
	});
}

static void run_tma(const char *form)
{
	run_exchange(form, 0, [](unsigned *data, cudaStream_t stream) {
		const cuuint64_t extents[] = { tile_columns, exchange_count / tile_columns };
		const cuuint64_t row_bytes[] = { tile_columns * sizeof(unsigned) };
		const cuuint32_t tile[] = { tile_columns, tile_rows }, steps[] = { 1, 1 };
		alignas(64) CUtensorMap map;

		CHECK(cuTensorMapEncodeTiled(
			&map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, data, extents, row_bytes, tile,
			steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
			CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
		increment_tiles<<<exchange_blocks, block_threads, 0, stream>>>(map);
	});
}
