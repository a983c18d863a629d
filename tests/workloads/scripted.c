/*
 * A CUDA program driven by its arguments, for the driver double and for a real GPU alike:
 *     scripted CUBIN alloc:a:device:4096 launch:increment:a:3 print:a
 * Arrays are named by a letter and hold 32-bit numbers that start at zero.
 */
#include <cuda.h>
#include <cudaProfiler.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/workloads/script.h"
#include "tests/workloads/scripted.h"
#include "tests/workloads/scripted_sharing.h"

#define BLOCK_THREADS 256
#define TIMED_ROUNDS 9
#define STREAM_COUNT 4
#define CONTEXT_COUNT 4
#define MAPPING_BYTES (2UL << 20)

struct array {
	CUdeviceptr address;
	size_t count;
	/* Holds `address`. */
	CUdeviceptr cell;
	bool is_pageable;
};

struct context {
	CUcontext handle;
	CUmodule module;
	CUstream streams[STREAM_COUNT];
};

static struct array arrays['z' - 'a' + 1];
static const char *cubin_path;
/* The first is the primary one. */
static struct context contexts[CONTEXT_COUNT];
static _Thread_local struct context *context = contexts;
static _Thread_local CUstream stream;
static const char *launch_style = "plain";
static unsigned shared_bytes;
static CUgraph captured;
static CUgraphExec graph;
static CUevent events[2];
static volatile unsigned *hold_flag;

static struct array *array_named(const char *name)
{
	return &arrays[(unsigned)(*name - 'a') % (sizeof(arrays) / sizeof(*arrays))];
}

static void open_context(void)
{
	if (context == contexts) {
		CHECK(cuDevicePrimaryCtxRetain(&context->handle, 0));
	} else {
		CHECK(cuCtxCreate_v4(&context->handle, NULL, 0, 0));
		CHECK(cuCtxPopCurrent(NULL));
	}
	CHECK(cuCtxSetCurrent(context->handle));
	CHECK(cuModuleLoad(&context->module, cubin_path));
	for (size_t i = 1; i < STREAM_COUNT; i++)
		CHECK(cuStreamCreate(&context->streams[i], CU_STREAM_DEFAULT));
}

static CUdeviceptr map_pieces(size_t bytes)
{
	const CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
						 .location.type = CU_MEM_LOCATION_TYPE_DEVICE };
	const CUmemAccessDesc access = { properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
	size_t size = (bytes + MAPPING_BYTES - 1) / MAPPING_BYTES * MAPPING_BYTES;
	CUmemGenericAllocationHandle handle;
	CUdeviceptr address;

	CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
	for (size_t offset = 0; offset < size; offset += MAPPING_BYTES) {
		CHECK(cuMemCreate(&handle, MAPPING_BYTES, &properties, 0));
		CHECK(cuMemMap(address + offset, MAPPING_BYTES, 0, handle, 0));
	}
	CHECK(cuMemSetAccess(address, size, &access, 1));
	return address;
}

/* As if other processes had it mapped too. */
static CUdeviceptr register_shared(size_t bytes)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(cuMemHostRegister(pages, bytes, CU_MEMHOSTREGISTER_DEVICEMAP));
	return (CUdeviceptr)pages;
}

static CUdeviceptr allocate(const char *kind, size_t bytes)
{
	CUdeviceptr address = sharing_obtain(kind, bytes);

	if (address)
		return address;
	if (!strcmp(kind, "pinned"))
		CHECK(cuMemHostAlloc((void **)&address, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
	else if (!strcmp(kind, "managed"))
		CHECK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
	else if (!strcmp(kind, "pool"))
		CHECK(cuMemAllocAsync(&address, bytes, stream));
	else if (!strcmp(kind, "registered"))
		address = register_shared(bytes);
	else if (!strcmp(kind, "pageable"))
		address = (CUdeviceptr)script_fresh_pages(bytes);
	else if (!strcmp(kind, "heap"))
		address = (CUdeviceptr)calloc(1, bytes);
	else if (!strcmp(kind, "mapped"))
		address = map_pieces(bytes);
	else
		CHECK(cuMemAlloc(&address, bytes));
	if (!strcmp(kind, "exported"))
		sharing_call("IpcGetMemHandle", address, bytes);
	return address;
}

static void run_alloc(char **arguments)
{
	struct array *array = array_named(arguments[0]);

	array->count = script_number(arguments[2], 4096) / sizeof(unsigned);
	array->address = allocate(arguments[1], array->count * sizeof(unsigned));
	array->is_pageable = !strcmp(arguments[1], "pageable") || !strcmp(arguments[1], "heap");
	if (!array->is_pageable)
		CHECK(cuMemsetD32Async(array->address, 0, array->count, stream));
}

static void run_pin(char **arguments)
{
	struct array *array = array_named(arguments[0]);

	array->count = script_number(arguments[1], 4096) / sizeof(unsigned);
	array->address = allocate("pinned", array->count * sizeof(unsigned));
	memset((void *)array->address, 0, array->count * sizeof(unsigned));
}

static void run_unpin(char **arguments)
{
	CHECK(cuMemFreeHost((void *)array_named(arguments[0])->address));
}

static void run_prefetch(char **arguments)
{
	const struct array *array = array_named(arguments[0]);

	CHECK(cuMemPrefetchAsync_v2(array->address, array->count * sizeof(unsigned),
				    (CUmemLocation){ .type = CU_MEM_LOCATION_TYPE_DEVICE }, 0,
				    stream));
	CHECK(cuCtxSynchronize());
}

static void run_call(char **arguments)
{
	const struct array *array = array_named(arguments[1]);

	sharing_call(arguments[0], array->address, array->count * sizeof(unsigned));
}

static void run_point(char **arguments)
{
	struct array *array = array_named(arguments[0]);

	CHECK(cuMemAlloc(&array->cell, sizeof(array->address)));
	CHECK(cuMemcpyHtoD(array->cell, &array->address, sizeof(array->address)));
}

static void run_free(char **arguments)
{
	CHECK(cuMemFree(array_named(arguments[0])->address));
}

static CUresult launch(CUfunction function, CUdeviceptr first, size_t count, unsigned threads)
{
	unsigned blocks = (count + BLOCK_THREADS - 1) / BLOCK_THREADS;
	const CUlaunchConfig config = {
		blocks, 1, 1, threads, 1, 1, shared_bytes, .hStream = stream
	};
	/* With room for the longest struct. */
	uint64_t packed[20] = { first, count };
	void *parameters[] = { &packed[0], &packed[1] };
	void *extra[] = { CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
			  &(size_t){ 2 * sizeof(*packed) }, CU_LAUNCH_PARAM_END };
	int is_packed = !strcmp(launch_style, "packed");

	if (!strcmp(launch_style, "ex"))
		return cuLaunchKernelEx(&config, function, parameters, NULL);
	if (!strcmp(launch_style, "cooperative"))
		return cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1,
						 shared_bytes, stream, parameters);
	return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream,
			      is_packed ? NULL : parameters, is_packed ? extra : NULL);
}

static CUfunction function_named(const char *name)
{
	CUfunction function;

	CHECK(cuModuleGetFunction(&function, context->module,
				  strcmp(name, "advance") ? name
							  : "_ZN6sample7advanceIjLi1EEEvPT_m"));
	return function;
}

static void run_launch(char **arguments)
{
	CUfunction function = function_named(arguments[0]);
	const struct array *array = array_named(arguments[1]);
	CUdeviceptr first = array->address;

	if (!strcmp(arguments[0], "increment_indirect"))
		first = array->cell;
	else if (!strcmp(arguments[0], "increment_hidden"))
		first ^= POINTER_MASK;
	for (size_t i = script_number(arguments[2], 1); i > 0; i--)
		CHECK(launch(function, first, array->count, BLOCK_THREADS));
}

/* Changes the first array, and when it is repeated, the second too. */
static void run_stray(char **arguments)
{
	CUdeviceptr hidden = array_named(arguments[1])->address ^ POINTER_MASK;

	CHECK(cuLaunchKernel(function_named("stray"), 1, 1, 1, STRAY_COUNT, 1, 1, 0, stream,
			     (void *[]){ &array_named(arguments[0])->address, &hidden }, NULL));
}

static void run_mislaunch(char **arguments)
{
	const struct array *array = array_named(arguments[0]);

	printf("refused %d\n",
	       launch(function_named("increment"), array->address, array->count, 4096));
}

/* From an address that is neither the device's nor readable. */
static void run_miscopy(char **arguments)
{
	const struct array *to = array_named(arguments[0]);
	size_t bytes = to->count * sizeof(unsigned);
	void *nothing = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	printf("refused %d\n", cuMemcpyDtoDAsync(to->address, (CUdeviceptr)nothing, bytes, stream));
}

static void run_print(char **arguments)
{
	struct array array = *array_named(arguments[0]);

	if (!strcmp(arguments[0], "counter")) {
		CHECK(cuModuleGetGlobal(&array.address, NULL, context->module, "counter"));
		array.count = 1;
	}

	unsigned *values = calloc(array.count, sizeof(*values));
	CHECK(cuCtxSynchronize());
	if (array.is_pageable)
		memcpy(values, (void *)array.address, array.count * sizeof(*values));
	else
		CHECK(cuMemcpyDtoH(values, array.address, array.count * sizeof(*values)));
	script_print_values(arguments[0], values, array.count);
	free(values);
}

static void *launch_in_thread(void *name)
{
	CHECK(cuCtxSetCurrent(context->handle));
	stream = context->streams[1 + (unsigned)*(char *)name % (STREAM_COUNT - 1)];
	for (int round = 0; round < 2; round++) {
		run_launch((char *[]){ "increment", name, "5" });
		CHECK(cuStreamSynchronize(stream));
	}
	return NULL;
}

static void *launch_in_own_context(void *name)
{
	struct context own = { 0 };

	context = &own;
	open_context();
	run_alloc((char *[]){ name, "device", "" });
	for (int round = 0; round < 2; round++) {
		run_launch((char *[]){ "increment", name, "5" });
		CHECK(cuCtxSynchronize());
	}
	run_print((char *[]){ (char[]){ *(char *)name, 0 } });
	CHECK(cuCtxDestroy(own.handle));
	context = NULL;
	return NULL;
}

/*
 * A thread for each array named, which adds 10 to it. With "own", each makes a context and its
 * array, prints the array and destroys the context.
 */
static void run_threads(char **arguments)
{
	pthread_t threads[sizeof(arrays) / sizeof(*arrays)];
	size_t count = strnlen(arguments[0], sizeof(threads) / sizeof(*threads));
	bool has_own = !strcmp(arguments[1], "own");

	for (size_t i = 0; i < count; i++)
		pthread_create(&threads[i], NULL,
			       has_own ? launch_in_own_context : launch_in_thread,
			       arguments[0] + i);
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Moves to the context with this number, and makes it if need be. */
static void run_context(char **arguments)
{
	context = &contexts[script_number(arguments[0], 0) % CONTEXT_COUNT];
	stream = NULL;
	if (context->handle)
		CHECK(cuCtxSetCurrent(context->handle));
	else
		open_context();
}

/* The context with this number, current or not. The primary one is released. */
static void run_destroy(char **arguments)
{
	struct context *ending = &contexts[script_number(arguments[0], 0) % CONTEXT_COUNT];

	CHECK(ending == contexts ? cuDevicePrimaryCtxRelease(0) : cuCtxDestroy(ending->handle));
	ending->handle = NULL;
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Like launch, and prints the nanoseconds for each in the fastest of several rounds. */
static void run_time(char **arguments)
{
	double best = 1e9;

	for (int round = 0; round < TIMED_ROUNDS; round++) {
		double start = seconds_now();

		run_launch(arguments);
		CHECK(cuCtxSynchronize());

		double spent = seconds_now() - start;
		best = spent < best ? spent : best;
	}
	printf("nanoseconds %.0f\n", best * 1e9 / (double)script_number(arguments[2], 1));
}

static void run_style(char **arguments)
{
	launch_style = arguments[0];
}

static void run_stream(char **arguments)
{
	stream = context->streams[script_number(arguments[0], 0) % STREAM_COUNT];
}

static void run_renew_stream(char **arguments)
{
	CUstream *renewed = &context->streams[script_number(arguments[0], 1) % STREAM_COUNT];

	CHECK(cuStreamDestroy(*renewed));
	CHECK(cuStreamCreate(renewed, CU_STREAM_DEFAULT));
}

static void run_shared(char **arguments)
{
	shared_bytes = script_number(arguments[0], 0);
	CHECK(cuFuncSetAttribute(function_named("increment"),
				 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
				 (int)shared_bytes));
}

static void run_prefer_shared(char **arguments)
{
	CHECK(cuFuncSetCacheConfig(function_named(arguments[0]), CU_FUNC_CACHE_PREFER_SHARED));
}

static void run_fill(char **arguments)
{
	const struct array *array = array_named(arguments[0]);

	CHECK(cuMemsetD32Async(array->address, script_number(arguments[1], 0), array->count,
			       stream));
}

/* From the host, in pinned memory. */
static void run_write(char **arguments)
{
	const struct array *array = array_named(arguments[0]);

	for (size_t i = 0; i < array->count; i++)
		((unsigned *)array->address)[i] = script_number(arguments[1], 0);
}

static void run_copy(char **arguments)
{
	const struct array *to = array_named(arguments[0]);

	CHECK(cuMemcpyDtoDAsync(to->address, array_named(arguments[1])->address,
				to->count * sizeof(unsigned), stream));
}

static void run_sync(char **arguments)
{
	CUresult result = cuCtxSynchronize();
	(void)arguments;

	if (result)
		printf("sync failed\n");
}

static void run_profiler(char **arguments)
{
	CHECK(strcmp(arguments[0], "start") ? cuProfilerStop() : cuProfilerStart());
}

/* Points the graph's one kernel node to another array of the same size. */
static void retarget_node(CUgraphNode node, struct array *array)
{
	CUDA_KERNEL_NODE_PARAMS parameters;

	CHECK(cuGraphKernelNodeGetParams(node, &parameters));
	parameters.kernelParams = (void *[]){ &array->address, &array->count };
	CHECK(cuGraphExecKernelNodeSetParams(graph, node, &parameters));
}

/* "end" makes a new executable graph of the capture, and "update" changes the old one. */
static void run_graph(char **arguments)
{
	CUgraphExecUpdateResultInfo outcome;
	CUgraphNode node;

	if (!strcmp(arguments[0], "begin")) {
		CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	} else if (!strcmp(arguments[0], "end")) {
		CHECK(cuStreamEndCapture(stream, &captured));
		if (graph)
			CHECK(cuGraphExecDestroy(graph));
		CHECK(cuGraphInstantiate(&graph, captured, 0));
	} else if (!strcmp(arguments[0], "update")) {
		CHECK(cuStreamEndCapture(stream, &captured));
		CHECK(cuGraphExecUpdate(graph, captured, &outcome));
	} else if (!strcmp(arguments[0], "launch")) {
		for (size_t i = script_number(arguments[1], 1); i > 0; i--)
			CHECK(cuGraphLaunch(graph, stream));
	} else {
		CHECK(cuGraphGetNodes(captured, &node, &(size_t){ 1 }));
		if (!strcmp(arguments[0], "enable"))
			CHECK(cuGraphNodeSetEnabled(graph, node, script_number(arguments[1], 1)));
		else
			retarget_node(node, array_named(arguments[1]));
	}
}

/* Moves to another stream, which waits for the work of this one. */
static void run_hand_over(char **arguments)
{
	CUevent event;

	CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
	CHECK(cuEventRecord(event, stream));
	run_stream(arguments);
	CHECK(cuStreamWaitEvent(stream, event, 0));
	CHECK(cuEventDestroy(event));
}

static void run_upload(char **arguments)
{
	const struct array *array = array_named(arguments[0]);
	unsigned *values = calloc(array->count, sizeof(*values));

	for (size_t i = 0; i < array->count; i++)
		values[i] = script_number(arguments[1], 0);
	CHECK(cuMemcpyHtoD(array->address, values, array->count * sizeof(*values)));
	free(values);
}

/* From pinned memory, which the GPU reads when the stream gets there. */
static void run_upload_later(char **arguments)
{
	const struct array *to = array_named(arguments[0]);

	CHECK(cuMemcpyHtoDAsync(to->address, (void *)array_named(arguments[1])->address,
				to->count * sizeof(unsigned), stream));
}

static void run_load(char **arguments)
{
	CHECK(cuFuncLoad(function_named(arguments[0])));
}

/* Records the first event, or with "end" the second. */
static void run_record(char **arguments)
{
	CUevent *event = &events[!strcmp(arguments[0], "end")];

	if (!*event)
		CHECK(cuEventCreate(event, CU_EVENT_DEFAULT));
	CHECK(cuEventRecord(*event, stream));
}

static void run_elapsed(char **arguments)
{
	float elapsed_ms;
	(void)arguments;

	CHECK(cuEventSynchronize(events[1]));
	CHECK(cuEventElapsedTime(&elapsed_ms, events[0], events[1]));
	printf("microseconds %.0f\n", elapsed_ms * 1000);
}

/* Like launch, between two events. Prints the microseconds between them. */
static void run_events(char **arguments)
{
	run_record((char *[]){ "start" });
	run_launch(arguments);
	run_record((char *[]){ "end" });
	run_elapsed(arguments);
}

static void do_nothing(void *unused)
{
	(void)unused;
}

static void run_host_function(char **arguments)
{
	(void)arguments;
	CHECK(cuLaunchHostFunc(stream, do_nothing, NULL));
}

static void *spin(void *unused)
{
	for (volatile bool goes_on = true; goes_on;)
		continue;
	return unused;
}

/* Leaves the process this many more MiB of address space. */
static void run_limit_memory(char **arguments)
{
	FILE *sizes = fopen("/proc/self/statm", "re");
	char line[BUFSIZ];

	if (!sizes || !fgets(line, sizeof(line), sizes))
		script_fail("reading the process's size", -1);
	fclose(sizes);

	rlim_t bytes =
		strtoul(line, NULL, 10) * getpagesize() + (script_number(arguments[0], 0) << 20);
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ bytes, bytes }));
}

static void run_busy_thread(char **arguments)
{
	pthread_t thread;
	(void)arguments;

	pthread_create(&thread, NULL, spin, NULL);
	pthread_detach(thread);
}

/* Loads the second profiler that is named, and starts it after some other work. */
static void run_second_profiler(char **arguments)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	int (*start)(void) = library ? (int (*)(void))dlsym(library, "start_profiler") : NULL;

	run_sync(arguments);
	printf("subscribed %d\n", start ? start() : -1);
}

/* Blocks the last stream until "release". */
static void run_hold(char **arguments)
{
	(void)arguments;
	hold_flag = (unsigned *)allocate("pinned", sizeof(*hold_flag));
	*hold_flag = 0;
	CHECK(cuStreamWaitValue32(context->streams[STREAM_COUNT - 1], (CUdeviceptr)hold_flag, 1,
				  CU_STREAM_WAIT_VALUE_EQ));
}

static void *release_later(void *milliseconds)
{
	usleep(script_number(milliseconds, 0) * 1000);
	*hold_flag = 1;
	return NULL;
}

/* At once, or from another thread after so many milliseconds. */
static void run_release(char **arguments)
{
	pthread_t thread;

	if (!*arguments[0])
		*hold_flag = 1;
	else if (!pthread_create(&thread, NULL, release_later, arguments[0]))
		pthread_detach(thread);
}

/* As the runtime in a library does when it starts. */
static void run_retain(char **arguments)
{
	CUcontext primary;
	(void)arguments;

	CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
	CHECK(cuMemFree(0));
}

static void run_reset(char **arguments)
{
	(void)arguments;
	CHECK(cuDevicePrimaryCtxReset(0));
	open_context();
}

static void run_reload(char **arguments)
{
	(void)arguments;
	CHECK(cuModuleUnload(context->module));
	CHECK(cuModuleLoad(&context->module, cubin_path));
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "alloc", run_alloc },
		{ "call", run_call },
		{ "pin", run_pin },
		{ "unpin", run_unpin },
		{ "point", run_point },
		{ "free", run_free },
		{ "launch", run_launch },
		{ "mislaunch", run_mislaunch },
		{ "miscopy", run_miscopy },
		{ "stray", run_stray },
		{ "prefetch", run_prefetch },
		{ "context", run_context },
		{ "destroy", run_destroy },
		{ "threads", run_threads },
		{ "style", run_style },
		{ "stream", run_stream },
		{ "renew-stream", run_renew_stream },
		{ "shared", run_shared },
		{ "prefer-shared", run_prefer_shared },
		{ "fill", run_fill },
		{ "time", run_time },
		{ "write", run_write },
		{ "copy", run_copy },
		{ "sync", run_sync },
		{ "print", run_print },
		{ "profiler", run_profiler },
		{ "graph", run_graph },
		{ "hold", run_hold },
		{ "release", run_release },
		{ "retain", run_retain },
		{ "reset", run_reset },
		{ "reload", run_reload },
		{ "hand-over", run_hand_over },
		{ "upload", run_upload },
		{ "upload-later", run_upload_later },
		{ "load", run_load },
		{ "record", run_record },
		{ "elapsed", run_elapsed },
		{ "events", run_events },
		{ "host-function", run_host_function },
		{ "limit-memory", run_limit_memory },
		{ "busy-thread", run_busy_thread },
		{ "second-profiler", run_second_profiler },
		{ "exit-on-alarm", script_exit_on_alarm },
		{ 0 },
	};

	if (argc < 2)
		script_fail("finding the cubin's path", -1);
	cubin_path = argv[1];
	CHECK(cuInit(0));
	open_context();
	script_run(argv + 2, commands);
	return EXIT_SUCCESS;
}
