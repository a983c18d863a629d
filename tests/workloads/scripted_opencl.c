/*
 * An OpenCL program driven by its arguments:
 *     scripted-opencl launch:increment:4096:64 print
 * It has one array of 32-bit numbers, which start at zero.
 */
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/support/clock.h"
#include "tests/workloads/script.h"

#define COUNT 4096
#define PAGE_BYTES 4096
#define CHECK(call) check(#call, call)

static const char *source =
	"kernel void increment(global uint *data) {"
	"  data[get_global_id(1) * get_global_size(0) + get_global_id(0)]++; }"
	"kernel __attribute__((reqd_work_group_size(32, 1, 1))) void fixed(global uint *data) {"
	"  data[get_global_id(0)]++; }"
	"kernel void spin(global uint *data) {"
	"  uint x = data[0]; for (uint i = 0; i < 200000; i++) x = x * x + i;"
	"  data[get_global_id(0)] += x == 1; }"
	"kernel void touch(global uint *data) { data[get_global_id(0) * 1024] = 1; }"
	"kernel void poll(volatile global uint *flag) { while (!*flag); }"
	"kernel void dawdle(global uint *data) {"
	"  uint x = data[0]; for (uint i = 0; i < 500000000; i++) x = x * x + i;"
	"  data[1] = x; }"
	"kernel void stage(global uint *data, local uint *dynamic) {"
	"  local uint fixed[64]; size_t i = get_local_id(0);"
	"  fixed[i] = dynamic[i] = i; barrier(CLK_LOCAL_MEM_FENCE);"
	"  data[get_global_id(0)] += fixed[63 - i] + dynamic[i] - 62; }";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_mem data;
static cl_event last_event;
static cl_event gate;
static cl_command_buffer_khr recording;
static cl_sync_point_khr sync_point;
static bool has_sync_point;

static void check(const char *call, cl_int status)
{
	if (status)
		script_fail(call, status);
}

static void run_device(char **arguments)
{
	cl_device_id devices[8];
	cl_platform_id platform;
	cl_int status;

	CHECK(clGetPlatformIDs(1, &platform, NULL));
	CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, devices, NULL));
	device = devices[script_number(arguments[0], 0) % 8];
	context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	queue = clCreateCommandQueue(context, device, 0, &status);
	program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
	CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
	data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(unsigned[COUNT]),
			      (unsigned[COUNT]){ 0 }, &status);
	CHECK(status);
}

static void open_device(void)
{
	if (!device)
		run_device((char *[]){ "" });
}

/* queue:FLAGS makes one with a property list, and a bare "queue" with none. */
static void run_queue(char **arguments)
{
	const cl_queue_properties properties[] = { CL_QUEUE_PROPERTIES,
						   script_number(arguments[0], 0), 0 };
	cl_int status;

	open_device();
	CHECK(clFinish(queue));
	queue = clCreateCommandQueueWithProperties(context, device,
						   *arguments[0] ? properties : NULL, &status);
	CHECK(status);
}

static cl_kernel kernel_named(const char *name, cl_mem argument)
{
	cl_int status;
	cl_kernel kernel = clCreateKernel(program, name, &status);

	CHECK(status);
	CHECK(clSetKernelArg(kernel, 0, sizeof(argument), &argument));
	if (!strcmp(name, "stage"))
		CHECK(clSetKernelArg(kernel, 1, 1024, NULL));
	return kernel;
}

/* launch:NAME:ITEMS:GROUP:TIMES, where a group of 0 leaves the choice to the runtime. */
static void run_launch(char **arguments)
{
	size_t items = script_number(arguments[1], COUNT), group = script_number(arguments[2], 64);

	open_device();
	cl_kernel kernel = kernel_named(arguments[0], data);
	for (size_t i = script_number(arguments[3], 1); i > 0; i--) {
		cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items,
						       group ? &group : NULL, gate != NULL,
						       gate ? &gate : NULL, &last_event);
		if (status)
			printf("refused %d\n", status);
	}
	CHECK(clReleaseKernel(kernel));
}

static void run_square(char **arguments)
{
	(void)arguments;
	open_device();
	CHECK(clEnqueueNDRangeKernel(queue, kernel_named("increment", data), 2, NULL,
				     (size_t[]){ 128, 32 }, (size_t[]){ 16, 8 }, 0, NULL, NULL));
}

static void run_task(char **arguments)
{
	(void)arguments;
	open_device();
	CHECK(clEnqueueTask(queue, kernel_named("increment", data), 0, NULL, NULL));
}

/* Writes to this many pages that nothing has touched. */
static void run_touch(char **arguments)
{
	size_t pages = script_number(arguments[0], 1);
	cl_int status;

	open_device();
	cl_mem fresh = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, pages * PAGE_BYTES,
				      script_fresh_pages(pages * PAGE_BYTES), &status);
	CHECK(clEnqueueNDRangeKernel(queue, kernel_named("touch", fresh), 1, NULL, &pages,
				     &(size_t){ 1 }, 0, NULL, NULL));
}

/* A kernel that ends only when the program has gone on from launching it. */
static void run_poll(char **arguments)
{
	volatile unsigned *flag = script_fresh_pages(PAGE_BYTES);
	cl_int status;
	(void)arguments;

	open_device();
	cl_mem shared =
		clCreateBuffer(context, CL_MEM_USE_HOST_PTR, PAGE_BYTES, (void *)flag, &status);
	CHECK(clEnqueueTask(queue, kernel_named("poll", shared), 0, NULL, NULL));
	CHECK(clFlush(queue));
	*flag = 1;
	CHECK(clFinish(queue));
}

/* Starts a long kernel on a queue of its own. */
static void run_beside(char **arguments)
{
	cl_int status;
	(void)arguments;

	open_device();
	cl_command_queue other =
		clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
	cl_mem own = clCreateBuffer(context, 0, PAGE_BYTES, NULL, &status);
	CHECK(clEnqueueTask(other, kernel_named("dawdle", own), 0, NULL, &last_event));
	CHECK(clFlush(other));
}

/* Says whether the last event has ended. */
static void run_status(char **arguments)
{
	cl_int status;
	(void)arguments;

	CHECK(clGetEventInfo(last_event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status,
			     NULL));
	puts(status == CL_COMPLETE ? "ended" : "running");
}

static void run_sync(char **arguments)
{
	(void)arguments;
	CHECK(clFinish(queue));
}

static void run_print(char **arguments)
{
	static unsigned values[COUNT];
	(void)arguments;

	CHECK(clEnqueueReadBuffer(queue, data, CL_TRUE, 0, sizeof(values), values, 0, NULL, NULL));
	script_print_values("data", values, COUNT);
}

/* Learns that the last launch has ended: by map, rectangle or poll. */
static void run_await(char **arguments)
{
	const size_t origin[3] = { 0 }, region[] = { sizeof(unsigned), 1, 1 };
	cl_int status = CL_QUEUED;

	CHECK(clFlush(queue));
	if (!strcmp(arguments[0], "map"))
		clEnqueueMapBuffer(queue, data, CL_TRUE, CL_MAP_READ, 0, region[0], 0, NULL, NULL,
				   &status);
	else if (!strcmp(arguments[0], "rectangle"))
		status = clEnqueueReadBufferRect(queue, data, CL_TRUE, origin, origin, region, 0, 0,
						 0, 0, &(unsigned){ 0 }, 0, NULL, NULL);
	while (status > CL_COMPLETE && !usleep(1000))
		CHECK(clGetEventInfo(last_event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
				     &status, NULL));
	CHECK(status);
}

static void run_free(char **arguments)
{
	(void)arguments;
	CHECK(clReleaseMemObject(data));
}

/* rounds:N launches and waits, N times, and prints the nanoseconds that a round took. */
static void run_rounds(char **arguments)
{
	size_t count = script_number(arguments[0], 1);

	open_device();
	cl_kernel kernel = kernel_named("increment", data);
	int64_t start_ns = clock_now_ns();
	for (size_t i = 0; i < count; i++) {
		CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
		CHECK(clFinish(queue));
	}
	printf("%zu\n", (size_t)(clock_now_ns() - start_ns) / (count ? count : 1));
}

#define EXTENSION(name) ((name##_fn)extension_named(#name))

static void *extension_named(const char *name)
{
	cl_platform_id platform;

	CHECK(clGetPlatformIDs(1, &platform, NULL));
	return clGetExtensionFunctionAddressForPlatform(platform, name);
}

/* record:NAME:ITEMS adds a kernel to the command buffer, and a bare "record" a fill. */
static void run_record(char **arguments)
{
	size_t items = script_number(arguments[1], COUNT);
	cl_int status = CL_SUCCESS;

	open_device();
	if (!recording)
		recording = EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &status);
	CHECK(status);
	if (*arguments[0])
		CHECK(EXTENSION(clCommandNDRangeKernelKHR)(
			recording, NULL, NULL, kernel_named(arguments[0], data), 1, NULL, &items,
			&(size_t){ 32 }, has_sync_point, has_sync_point ? &sync_point : NULL,
			&sync_point, NULL));
	else
		CHECK(EXTENSION(clCommandFillBufferKHR)(
			recording, NULL, data, &(unsigned){ 7 }, sizeof(unsigned), 0,
			sizeof(unsigned[COUNT]), 0, NULL, &sync_point, NULL));
	has_sync_point = true;
}

/* play:TIMES runs the command buffer, and releases it. */
static void run_play(char **arguments)
{
	CHECK(EXTENSION(clFinalizeCommandBufferKHR)(recording));
	for (size_t i = script_number(arguments[0], 1); i > 0; i--) {
		CHECK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, recording, 0, NULL,
							   i % 2 ? NULL : &last_event));
		CHECK(clFinish(queue));
	}
	CHECK(EXTENSION(clReleaseCommandBufferKHR)(recording));
	recording = NULL;
	has_sync_point = false;
}

static void CL_CALLBACK say_native(void *unused)
{
	(void)unused;
	puts("native");
}

static void run_native(char **arguments)
{
	(void)arguments;
	open_device();
	CHECK(clEnqueueNativeKernel(queue, say_native, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
}

/* All that a program could notice about its queue and its last event. */
static void run_inspect(char **arguments)
{
	cl_command_queue_properties flags;
	cl_queue_properties list[8] = { 0 };
	size_t list_bytes;
	cl_ulong start;
	(void)arguments;

	CHECK(clWaitForEvents(1, &last_event));
	CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof(flags), &flags, NULL));
	CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof(list), list,
				    &list_bytes));
	printf("flags %lu, list of %zu bytes with %lu, profiling %d\n", flags, list_bytes, list[1],
	       clGetEventProfilingInfo(last_event, CL_PROFILING_COMMAND_START, sizeof(start),
				       &start, NULL));
}

static void run_time(char **arguments)
{
	cl_ulong start, end;
	(void)arguments;

	CHECK(clWaitForEvents(1, &last_event));
	CHECK(clGetEventProfilingInfo(last_event, CL_PROFILING_COMMAND_START, sizeof(start), &start,
				      NULL));
	CHECK(clGetEventProfilingInfo(last_event, CL_PROFILING_COMMAND_END, sizeof(end), &end,
				      NULL));
	printf("%lu\n", end - start);
}

/* Launches wait for the program from here until "release". */
static void run_hold(char **arguments)
{
	(void)arguments;
	open_device();
	gate = clCreateUserEvent(context, NULL);
}

static void run_abandon(char **arguments)
{
	(void)arguments;
	CHECK(clReleaseEvent(gate));
	gate = NULL;
}

static void run_release(char **arguments)
{
	(void)arguments;
	CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
	gate = NULL;
}

static void CL_CALLBACK launch_and_post(cl_event event, cl_int status, void *launched)
{
	(void)event, (void)status;
	run_square(NULL);
	sem_post(launched);
}

static void run_callback(char **arguments)
{
	sem_t launched;
	(void)arguments;

	sem_init(&launched, 0, 0);
	CHECK(clSetEventCallback(last_event, CL_COMPLETE, launch_and_post, &launched));
	sem_wait(&launched);
}

static void end_now(void)
{
	_exit(EXIT_SUCCESS);
}

/* Launches until a signal handler calls exit(), this many milliseconds from now. */
static void run_until_alarm(char **arguments)
{
	open_device();
	cl_kernel kernel = kernel_named("increment", data);
	/* Runs right after the agent's handler. Later ones would hang if the signal came in
	 * malloc(). */
	atexit(end_now);
	CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
	CHECK(clFinish(queue));
	script_exit_on_alarm(arguments);
	ualarm(script_number(arguments[0], 1) * 1000, 0);
	for (;;) {
		CHECK(clEnqueueTask(queue, kernel, 0, NULL, NULL));
		CHECK(clFinish(queue));
	}
}

/* Closes all but the standard descriptors, and gives this many of their numbers to a new file. */
static void run_close(char **arguments)
{
	closefrom(STDERR_FILENO + 1);
	for (size_t i = script_number(arguments[0], 0); i > 0; i--)
		CHECK(open("successor", O_RDWR | O_CREAT, 0600) < 0);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "device", run_device },
		{ "queue", run_queue },
		{ "launch", run_launch },
		{ "square", run_square },
		{ "task", run_task },
		{ "touch", run_touch },
		{ "sync", run_sync },
		{ "print", run_print },
		{ "inspect", run_inspect },
		{ "time", run_time },
		{ "hold", run_hold },
		{ "abandon", run_abandon },
		{ "release", run_release },
		{ "callback", run_callback },
		{ "until-alarm", run_until_alarm },
		{ "poll", run_poll },
		{ "beside", run_beside },
		{ "status", run_status },
		{ "close", run_close },
		{ "await", run_await },
		{ "free", run_free },
		{ "rounds", run_rounds },
		{ "record", run_record },
		{ "play", run_play },
		{ "native", run_native },
		{ 0 },
	};

	script_run(argv + (argc > 0), commands);
	return EXIT_SUCCESS;
}
