// unread_graphs allocation|loop ROUNDS...
// Launches a graph that cannot be copied, once for each number. Its work is that many rounds of a
// millisecond.
#include <cstdlib>
#include <cstring>

#include "checks.h"

constexpr unsigned long long round_ns = 1000000;

__device__ unsigned rounds_left, rounds_done;

__device__ unsigned long long now_ns()
{
	unsigned long long time;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
	return time;
}

__device__ void do_round()
{
	for (unsigned long long end = now_ns() + round_ns; now_ns() < end;)
		continue;
	rounds_left--;
	rounds_done++;
}

__global__ void do_all_rounds(unsigned *scratch)
{
	for (*scratch = rounds_left; *scratch; --*scratch)
		do_round();
}

__global__ void do_one_round(cudaGraphConditionalHandle condition)
{
	do_round();
	cudaGraphSetConditional(condition, rounds_left);
}

static cudaGraph_t make_allocation(cudaStream_t stream)
{
	cudaGraph_t graph;
	unsigned *scratch;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	CHECK(cudaMallocAsync(&scratch, sizeof(*scratch), stream));
	do_all_rounds<<<1, 1, 0, stream>>>(scratch);
	CHECK(cudaFreeAsync(scratch, stream));
	CHECK(cudaStreamEndCapture(stream, &graph));
	return graph;
}

static cudaGraph_t make_loop(cudaStream_t stream)
{
	cudaGraphNodeParams loop = { cudaGraphNodeTypeConditional };
	cudaGraphNode_t node;
	cudaGraph_t graph;

	CHECK(cudaGraphCreate(&graph, 0));
	CHECK(cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
					       cudaGraphCondAssignDefault));
	loop.conditional.type = cudaGraphCondTypeWhile;
	loop.conditional.size = 1;
	CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
	CHECK(cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr,
					    nullptr, 0, cudaStreamCaptureModeGlobal));
	do_one_round<<<1, 1, 0, stream>>>(loop.conditional.handle);
	CHECK(cudaStreamEndCapture(stream, nullptr));
	return graph;
}

int main(int argc, char **argv)
{
	cudaGraphExec_t graph;
	cudaStream_t stream;
	unsigned done, expected = 0;

	if (argc < 3)
		return 2;
	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaGraphInstantiate(
		&graph, (strcmp(argv[1], "loop") ? make_allocation : make_loop)(stream)));
	for (int i = 2; i < argc; i++) {
		unsigned rounds = atoi(argv[i]);

		CHECK(cudaMemcpyToSymbolAsync(rounds_left, &rounds, sizeof(rounds), 0,
					      cudaMemcpyHostToDevice, stream));
		CHECK(cudaGraphLaunch(graph, stream));
		expected += rounds;
	}
	CHECK(cudaMemcpyFromSymbol(&done, rounds_done, sizeof(done)));
	expect_equal("the number of rounds", done, expected);
	puts("right");
	return 0;
}
