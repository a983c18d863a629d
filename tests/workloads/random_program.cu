// random-program with-managed|without-managed SEED
// Several threads work on memory of every kind at random, and compare it with a model on the host.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <mutex>
#include <random>
#include <thread>
#include <type_traits>

#include "checks.h"
#include "scripted.h"

constexpr unsigned thread_count = 3;
constexpr unsigned stream_count = 2;
constexpr unsigned launches_per_thread = 18;
constexpr unsigned element_count = 4096;
constexpr unsigned block_threads = 256;
constexpr size_t array_bytes = element_count * sizeof(unsigned);
constexpr size_t mapping_bytes = 2 << 20;

enum kind {
	PLAIN,
	POOLED,
	VMM,
	GLOBAL,
	PINNED,
	MANAGED,
	KIND_COUNT
};
enum reach {
	DIRECT,
	INDIRECT,
	MASKED,
	REACH_COUNT
};

// These put the kind and the reach into the names of the kernels.
struct plain;
struct pooled;
struct vmm;
struct global;
struct pinned;
struct managed;
struct direct;
struct indirect;
struct masked;

__device__ unsigned globals[thread_count][element_count];

template <typename Kind, typename Reach> __global__ void increment(uintptr_t word, unsigned count)
{
	unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
	unsigned *data = (unsigned *)word;

	if (std::is_same_v<Reach, indirect>)
		data = *(unsigned **)word;
	else if (std::is_same_v<Reach, masked>)
		data = (unsigned *)(word ^ POINTER_MASK);
	else if (std::is_same_v<Kind, global>)
		data = globals[word];
	if (i < count)
		data[i]++;
}

#define KIND(name)                                                          \
	{                                                                   \
#name,                                                      \
		{                                                           \
			increment<name, direct>, increment<name, indirect>, \
				increment<name, masked>                     \
		}                                                           \
	}

static const struct {
	const char *name;
	void (*kernels[REACH_COUNT])(uintptr_t, unsigned);
} kinds[KIND_COUNT] = { KIND(plain),  KIND(pooled), KIND(vmm),
			KIND(global), KIND(pinned), KIND(managed) };

struct array {
	enum kind kind;
	unsigned owner;
	unsigned *data;
	// Device memory that holds `data`.
	unsigned **cell;
	// Where its latest work went.
	cudaStream_t stream;
	numbers model;
};

struct worker {
	std::mt19937 random;
	cudaStream_t streams[stream_count];
	cudaEvent_t event;
	std::vector<array> arrays;
	unsigned launch_count;
};

// Allocating and freeing may wait for the whole device, which would spoil another thread's capture.
static std::mutex capture_or_allocation;

static unsigned *map_memory()
{
	CUmemAllocationProp properties = {};
	CUmemGenericAllocationHandle handle;
	CUdeviceptr address;

	properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
	properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
	CHECK(cuMemAddressReserve(&address, mapping_bytes, 0, 0, 0));
	CHECK(cuMemCreate(&handle, mapping_bytes, &properties, 0));
	CHECK(cuMemMap(address, mapping_bytes, 0, handle, 0));
	CHECK(cuMemSetAccess(address, mapping_bytes, &access, 1));
	CHECK(cuMemRelease(handle));
	return (unsigned *)address;
}

static void fill(array &array, unsigned char byte)
{
	CHECK(cudaMemsetAsync(array.data, byte, array_bytes, array.stream));
	array.model.assign(element_count, byte * 0x01010101u);
}

static void allocate(array &array)
{
	std::lock_guard<std::mutex> lock(capture_or_allocation);

	switch (array.kind) {
	case PLAIN:
		CHECK(cudaMalloc(&array.data, array_bytes));
		break;
	case POOLED:
		CHECK(cudaMallocAsync(&array.data, array_bytes, array.stream));
		break;
	case VMM:
		array.data = map_memory();
		break;
	case GLOBAL:
		CHECK(cudaGetSymbolAddress((void **)&array.data, globals));
		array.data += array.owner * element_count;
		break;
	case PINNED:
		CHECK(cudaMallocHost(&array.data, array_bytes));
		break;
	default:
		CHECK(cudaMallocManaged(&array.data, array_bytes));
	}
	if (!array.cell)
		CHECK(cudaMalloc(&array.cell, sizeof(*array.cell)));
	CHECK(cudaMemcpyAsync(array.cell, &array.data, sizeof(array.data), cudaMemcpyHostToDevice,
			      array.stream));
	fill(array, 0);
}

static void release(array &array)
{
	std::lock_guard<std::mutex> lock(capture_or_allocation);

	if (array.kind == POOLED) {
		CHECK(cudaFreeAsync(array.data, array.stream));
	} else if (array.kind == VMM) {
		CHECK(cuMemUnmap((CUdeviceptr)array.data, mapping_bytes));
		CHECK(cuMemAddressFree((CUdeviceptr)array.data, mapping_bytes));
	} else if (array.kind == PINNED) {
		CHECK(cudaFreeHost(array.data));
	} else if (array.kind != GLOBAL) {
		CHECK(cudaFree(array.data));
	}
}

// Where the host can reach the memory, it also takes a turn at incrementing it.
static void verify(array &array)
{
	if (array.kind != PINNED && array.kind != MANAGED)
		return expect_on_device(kinds[array.kind].name, array.data, array.model,
					array.stream);
	CHECK(cudaStreamSynchronize(array.stream));
	expect_numbers(kinds[array.kind].name, array.data, array.model);
	for (unsigned i = 0; i < element_count; i++)
		array.data[i] = ++array.model[i];
}

// Work on the array may go to `stream` afterwards.
static array &pick_array(worker &worker, cudaStream_t stream)
{
	array &array = worker.arrays[worker.random() % worker.arrays.size()];

	if (array.stream != stream) {
		CHECK(cudaEventRecord(worker.event, array.stream));
		CHECK(cudaStreamWaitEvent(stream, worker.event));
		array.stream = stream;
	}
	return array;
}

// `runs` is how often this launch will run: more than once if it is being captured.
static void launch(worker &worker, array &array, unsigned reach, unsigned runs)
{
	const uintptr_t address = (uintptr_t)array.data;
	const uintptr_t words[REACH_COUNT] = { array.kind == GLOBAL ? array.owner : address,
					       (uintptr_t)array.cell, address ^ POINTER_MASK };
	unsigned count = 1 + worker.random() % element_count;

	kinds[array.kind]
		.kernels[reach]<<<element_count / block_threads, block_threads, 0, array.stream>>>(
			words[reach], count);
	CHECK(cudaGetLastError());
	for (unsigned i = 0; i < count; i++)
		array.model[i] += runs;
}

static void launch_graph(worker &worker, array &first, array &second)
{
	unsigned runs = 1 + worker.random() % 2;
	cudaGraphExec_t executable;
	cudaGraph_t graph;

	capture_or_allocation.lock();
	CHECK(cudaStreamBeginCapture(first.stream, cudaStreamCaptureModeThreadLocal));
	launch(worker, first, worker.random() % REACH_COUNT, runs);
	launch(worker, second, worker.random() % REACH_COUNT, runs);
	CHECK(cudaStreamEndCapture(first.stream, &graph));
	CHECK(cudaGraphInstantiate(&executable, graph));
	capture_or_allocation.unlock();

	CHECK(cudaGraphDestroy(graph));
	for (unsigned i = 0; i < runs; i++)
		CHECK(cudaGraphLaunch(executable, first.stream));
	CHECK(cudaGraphExecDestroy(executable));
	worker.launch_count += runs;
}

static void copy(array &to, const array &from)
{
	if (&to == &from)
		return;
	CHECK(cudaMemcpyAsync(to.data, from.data, array_bytes, cudaMemcpyDefault, to.stream));
	to.model = from.model;
}

static void take_step(worker &worker)
{
	cudaStream_t stream = worker.streams[worker.random() % stream_count];
	array &array = pick_array(worker, stream);

	switch (worker.random() % 16) {
	case 0:
		return fill(array, worker.random());
	case 1:
		return copy(array, pick_array(worker, stream));
	case 2:
	case 3:
		return verify(array);
	case 4:
		verify(array);
		release(array);
		return allocate(array);
	case 5:
		return launch_graph(worker, array, pick_array(worker, stream));
	default:
		launch(worker, array, worker.random() % REACH_COUNT, 1);
		worker.launch_count++;
	}
}

static void work(worker *worker, unsigned index, unsigned kind_count)
{
	CHECK(cudaSetDevice(0));
	for (cudaStream_t &stream : worker->streams)
		CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&worker->event, cudaEventDisableTiming));
	for (unsigned i = 0; i < kind_count; i++)
		worker->arrays.push_back(
			{ (kind)i, index, nullptr, nullptr, worker->streams[0], {} });
	for (array &array : worker->arrays)
		allocate(array);
	while (worker->launch_count < launches_per_thread)
		take_step(*worker);
	for (array &array : worker->arrays)
		verify(array);
}

int main(int argc, char **argv)
{
	static worker workers[thread_count];
	std::thread threads[thread_count];
	unsigned launch_count = 0;

	if (argc != 3)
		return 2;

	unsigned kind_count = strcmp(argv[1], "with-managed") ? MANAGED : KIND_COUNT;
	CHECK(cudaSetDevice(0));
	for (unsigned i = 0; i < thread_count; i++) {
		workers[i].random.seed(atoi(argv[2]) * thread_count + i);
		threads[i] = std::thread(work, &workers[i], i, kind_count);
	}
	for (unsigned i = 0; i < thread_count; i++) {
		threads[i].join();
		launch_count += workers[i].launch_count;
	}

	// Whatever the seed, every kind is reached directly once while no stream is being captured.
	for (array &array : workers[0].arrays)
		launch(workers[0], array, DIRECT, 1);
	for (worker &worker : workers)
		for (array &array : worker.arrays)
			verify(array);
	printf("launches %u\n", launch_count + kind_count);
}
