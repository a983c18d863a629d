// random-program with-managed|without-managed|brief SEED
// Threads work on memory of every kind at random, in contexts that come and go, and compare it with
// a model on the host. The seed also chooses how the program ends. A brief one makes few launches.
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <cuda.h>
#include <mutex>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <type_traits>

#include "checks.h"
#include "scripted.h"

constexpr unsigned thread_count = 3;
constexpr unsigned stream_count = 2;
constexpr unsigned contexts_per_thread = 2;
constexpr unsigned launches_per_thread = 12;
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

__device__ unsigned globals[thread_count * contexts_per_thread][element_count];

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

// What one thread has in one context.
struct worker {
	std::mt19937 random;
	unsigned index;
	bool has_own_context;
	CUcontext context;
	cudaStream_t streams[stream_count];
	cudaEvent_t event;
	std::vector<kind> kinds;
	std::vector<array> arrays;
	unsigned launch_count;
};

static worker workers[thread_count][contexts_per_thread];
static std::atomic<unsigned> total_launches;
// What it exits with if all is well.
static int status;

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
	total_launches += runs;
}

static void copy(array &to, const array &from)
{
	if (&to == &from)
		return;
	CHECK(cudaMemcpyAsync(to.data, from.data, array_bytes, cudaMemcpyDefault, to.stream));
	to.model = from.model;
}

static void launch_once(worker &worker, array &array, unsigned reach)
{
	launch(worker, array, reach, 1);
	worker.launch_count++;
	total_launches++;
}

static void open_context(worker &worker)
{
	{
		std::lock_guard<std::mutex> lock(capture_or_allocation);

		if (worker.has_own_context)
			CHECK(cuCtxCreate(&worker.context, nullptr, 0, 0));
		else
			CHECK(cuDevicePrimaryCtxRetain(&worker.context, 0));
		CHECK(cuCtxSetCurrent(worker.context));
	}
	for (cudaStream_t &stream : worker.streams)
		CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
	CHECK(cudaEventCreateWithFlags(&worker.event, cudaEventDisableTiming));
	worker.arrays.clear();
	for (kind kind : worker.kinds)
		worker.arrays.push_back(
			{ kind, worker.index, nullptr, nullptr, worker.streams[0], {} });
	for (array &array : worker.arrays)
		allocate(array);
}

static void verify_all(worker &worker)
{
	CHECK(cuCtxSetCurrent(worker.context));
	for (array &array : worker.arrays)
		verify(array);
}

// Its memory is left to the driver, as programs do. The primary context ends with its last user.
static void close_context(worker &worker)
{
	verify_all(worker);

	std::lock_guard<std::mutex> lock(capture_or_allocation);
	if (worker.has_own_context)
		CHECK(cuCtxDestroy(worker.context));
	else
		CHECK(cuDevicePrimaryCtxRelease(0));
	worker.context = nullptr;
}

static void take_step(worker &worker)
{
	CHECK(cuCtxSetCurrent(worker.context));

	cudaStream_t stream = worker.streams[worker.random() % stream_count];
	array &array = pick_array(worker, stream);

	switch (worker.random() % 16) {
	case 0:
		return fill(array, worker.random());
	case 1:
		return copy(array, pick_array(worker, stream));
	case 2:
		return verify(array);
	case 3:
		close_context(worker);
		return open_context(worker);
	case 4:
		verify(array);
		release(array);
		return allocate(array);
	case 5:
	case 6:
		return launch_graph(worker, array, pick_array(worker, stream));
	default:
		launch_once(worker, array, worker.random() % REACH_COUNT);
	}
}

// Alternates between the thread's contexts.
static void work(worker *own, unsigned context_count, unsigned launch_count)
{
	for (unsigned i = 0; i < context_count; i++)
		open_context(own[i]);
	while (own[0].launch_count + own[1].launch_count < launch_count)
		take_step(own[own->random() % context_count]);
	for (unsigned i = 0; i < context_count; i++)
		verify_all(own[i]);
}

static void close_all_contexts()
{
	for (auto &of_thread : workers)
		for (worker &worker : of_thread)
			if (worker.context)
				close_context(worker);
}

// The output stays in its buffer, so that a crash in an exit handler loses it.
static void say_launches()
{
	printf("launches %u status %d\n", total_launches.load(), status);
}

static void launch_last()
{
	worker &worker = workers[0][0];

	CHECK(cuCtxSetCurrent(worker.context));
	launch_once(worker, worker.arrays[0], DIRECT);
}

static void launch_and_verify_last()
{
	launch_last();
	verify_all(workers[0][0]);
	say_launches();
}

enum ending {
	RETURN,
	RETURN_WITHOUT_WAITING,
	CLOSE_CONTEXTS,
	RESET_DEVICE,
	EXIT_FROM_THREAD,
	EXIT_AT_ONCE,
	EXIT_OF_CHILD,
	LAUNCH_IN_HANDLER,
	CLOSE_IN_HANDLER,
	ENDING_COUNT
};

static void end(ending ending)
{
	if (ending == RETURN_WITHOUT_WAITING)
		launch_last();
	if (ending == EXIT_OF_CHILD) {
		int child_status;

		if (!fork())
			exit(0);
		wait(&child_status);
		expect_equal("the child's status", child_status, 0);
	}
	if (ending != LAUNCH_IN_HANDLER)
		say_launches();
	if (ending == CLOSE_CONTEXTS)
		close_all_contexts();
	if (ending == RESET_DEVICE)
		CHECK(cudaDeviceReset());
	if (ending == EXIT_FROM_THREAD)
		std::thread(exit, status).join();
	if (ending == EXIT_AT_ONCE) {
		fflush(stdout);
		_exit(status);
	}
}

static std::vector<kind> choose_kinds(const char *form, std::mt19937 &random)
{
	// A worker has only one global array.
	if (!strcmp(form, "brief"))
		return { (kind)(random() % KIND_COUNT), (kind)(random() % GLOBAL) };

	std::vector<kind> all = { PLAIN, POOLED, VMM, GLOBAL, PINNED };
	if (!strcmp(form, "with-managed"))
		all.push_back(MANAGED);
	return all;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	std::mt19937 random(atoi(argv[2]));
	std::thread threads[thread_count];
	bool is_brief = !strcmp(argv[1], "brief");
	auto ending = (enum ending)(atoi(argv[2]) % ENDING_COUNT);
	int device_count;

	status = random() % 2 * 7;
	// The runtime's own exit handler must come after the program's.
	CHECK(cudaGetDeviceCount(&device_count));
	if (ending == LAUNCH_IN_HANDLER)
		atexit(launch_and_verify_last);
	if (ending == CLOSE_IN_HANDLER)
		atexit(close_all_contexts);

	unsigned used_threads = is_brief ? 1 + random() % 2 : thread_count;
	for (unsigned i = 0; i < used_threads; i++) {
		unsigned context_count = 1 + random() % contexts_per_thread;

		for (unsigned j = 0; j < context_count; j++) {
			workers[i][j].random.seed(random());
			workers[i][j].index = i * contexts_per_thread + j;
			workers[i][j].has_own_context = random() % 2;
			workers[i][j].kinds = choose_kinds(argv[1], random);
		}
		threads[i] = std::thread(work, workers[i], context_count,
					 is_brief ? 1 + random() % (3 - used_threads)
						  : launches_per_thread);
	}
	for (unsigned i = 0; i < used_threads; i++)
		threads[i].join();

	// Whatever the seed, every kind is reached directly once while no other thread runs.
	CHECK(cuCtxSetCurrent(workers[0][0].context));
	for (size_t i = 0; !is_brief && i < workers[0][0].arrays.size(); i++)
		launch_once(workers[0][0], workers[0][0].arrays[i], DIRECT);
	verify_all(workers[0][0]);
	end(ending);
	return status;
}
