#include "agent/opencl/command_buffers.h"

#include <pthread.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/base/vector.h"
#include "agent/opencl/handles.h"
#include "agent/opencl/kernel.h"
#include "agent/opencl/queue.h"
#include "proto/support/macros.h"

/* The extension's types are declared here, as headers differ in their names or lack them. */
#define INVALID_COMMAND_BUFFER (-1138)

typedef void *(CL_API_CALL *create_fn)(cl_uint, const cl_command_queue *, const void *, cl_int *);
typedef void *(CL_API_CALL *remap_fn)(void *, cl_bool, cl_uint, const cl_command_queue *, cl_uint,
				      const void *, void *, cl_int *);
typedef cl_int(CL_API_CALL *record_fn)(void *, cl_command_queue, const void *, cl_kernel, cl_uint,
				       const size_t *, const size_t *, const size_t *, cl_uint,
				       const void *, void *, void *);

#define CREATE "clCreateCommandBufferKHR"
#define REMAP "clRemapCommandBufferKHR"
#define RECORD "clCommandNDRangeKernelKHR"
#define ENQUEUE "clEnqueueCommandBufferKHR"

struct command_buffer {
	cl_command_queue queue;
	/* Each platform has functions of its own. */
	cl_platform_id platform;
	any_call enqueue;
	VECTOR(struct recorded_kernel) kernels;
};

static struct {
	/* Held while a kernel is recorded. */
	pthread_mutex_t lock;
	struct number_map buffers;
	uintptr_t (*handle_call)(struct call *call);
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void *function_of(cl_platform_id platform, const char *name)
{
	return next.clGetExtensionFunctionAddressForPlatform(platform, name);
}

/* NULL without memory. */
static struct command_buffer *remember(void *handle, cl_command_queue queue,
				       cl_platform_id platform)
{
	struct command_buffer *buffer = handles_add(&process.buffers, handle, sizeof(*buffer));

	if (!buffer)
		return NULL;
	while (buffer->kernels.count)
		free(buffer->kernels.items[--buffer->kernels.count].name);
	buffer->queue = queue;
	buffer->platform = platform;
	buffer->enqueue = (any_call)function_of(platform, ENQUEUE);
	return buffer;
}

static void *refuse(cl_int *status, cl_int why)
{
	if (status)
		*status = why;
	return NULL;
}

/* A buffer that we cannot keep track of fails as the runtime's own would without memory. */
static void *give_up(void *handle, cl_platform_id platform, cl_int *status)
{
	((cl_int(CL_API_CALL *)(void *))function_of(platform, "clReleaseCommandBufferKHR"))(handle);
	return refuse(status, CL_OUT_OF_HOST_MEMORY);
}

static void *CL_API_CALL create(cl_uint queue_count, const cl_command_queue *queues,
				const void *properties, cl_int *status)
{
	cl_platform_id platform;

	if (!queue_count || !queues)
		return refuse(status, CL_INVALID_VALUE);

	cl_device_id device = queue_device(queues[0]);
	if (!device ||
	    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(platform), &platform, NULL))
		return refuse(status, CL_INVALID_COMMAND_QUEUE);

	create_fn below = (create_fn)function_of(platform, CREATE);
	void *handle = below ? below(queue_count, queues, properties, status)
			     : refuse(status, CL_INVALID_COMMAND_QUEUE);
	return !handle || remember(handle, queues[0], platform) ? handle
								: give_up(handle, platform, status);
}

/* Takes over the kernel's name. */
static bool add_kernel(struct command_buffer *buffer, struct recorded_kernel kernel)
{
	lock_take(&process.lock, LOCK_OPENCL_COMMAND_BUFFERS);
	bool is_added = kernel.name && vector_push(&buffer->kernels, kernel);
	lock_release(&process.lock, LOCK_OPENCL_COMMAND_BUFFERS);
	if (!is_added)
		free(kernel.name);
	return is_added;
}

static void *CL_API_CALL remap(void *original, cl_bool is_automatic, cl_uint queue_count,
			       const cl_command_queue *queues, cl_uint command_count,
			       const void *commands, void *new_commands, cl_int *status)
{
	const struct command_buffer *old = handles_find(&process.buffers, original);
	remap_fn below = old ? (remap_fn)function_of(old->platform, REMAP) : NULL;
	void *handle = below ? below(original, is_automatic, queue_count, queues, command_count,
				     commands, new_commands, status)
			     : refuse(status, INVALID_COMMAND_BUFFER);

	if (!handle)
		return NULL;

	struct command_buffer *copy = remember(handle, queues[0], old->platform);
	for (size_t i = 0; copy && i < old->kernels.count; i++) {
		const struct recorded_kernel *kernel = &old->kernels.items[i];

		if (!add_kernel(copy, (struct recorded_kernel){ strdup(kernel->name), NULL,
								kernel->launch }))
			copy = NULL;
	}
	return copy ? handle : give_up(handle, old->platform, status);
}

static cl_int CL_API_CALL record(void *handle, cl_command_queue queue, const void *properties,
				 cl_kernel kernel, cl_uint dimensions, const size_t *offset,
				 const size_t *global, const size_t *local, cl_uint wait_count,
				 const void *waits, void *sync_point, void *mutable_command)
{
	struct command_buffer *buffer = handles_find(&process.buffers, handle);
	const struct work_range range = { dimensions, global, local };

	if (!buffer)
		return INVALID_COMMAND_BUFFER;

	cl_int status = ((record_fn)function_of(buffer->platform, RECORD))(
		handle, queue, properties, kernel, dimensions, offset, global, local, wait_count,
		waits, sync_point, mutable_command);
	if (status || !global || !dimensions || dimensions > DIMENSIONS)
		return status;

	cl_device_id device = queue_device(queue ? queue : buffer->queue);
	struct recorded_kernel recorded = { kernel_name_of(kernel),
					    queue == buffer->queue ? NULL : queue, launch_blank() };
	struct launch *launch = &recorded.launch;
	/* The program can change the shape and the arguments of a mutable command. */
	if (!mutable_command && recorded.name) {
		launch->thread_count =
			kernel_shape_of(kernel, device, range, launch->grid, launch->block);
		kernel_describe_memory(&launch->resources, kernel, device, recorded.name);
	}
	return add_kernel(buffer, recorded) ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

static cl_int CL_API_CALL enqueue(cl_uint queue_count, cl_command_queue *queues, void *handle,
				  cl_uint wait_count, const cl_event *waits, cl_event *event)
{
	static const struct call_rule rule = { ENQUEUE, COMMAND_BUFFER, .event_place = 5 };
	const struct command_buffer *buffer = handles_find(&process.buffers, handle);

	if (!buffer)
		return INVALID_COMMAND_BUFFER;
	return (cl_int)process.handle_call(
		&(struct call){ &rule,
				buffer->enqueue,
				{ queue_count, (uintptr_t)queues, (uintptr_t)handle, wait_count,
				  (uintptr_t)waits, (uintptr_t)event },
				.queue = queue_count && queues ? queues[0] : buffer->queue,
				buffer->kernels.items,
				buffer->kernels.count });
}

static void *wrap(const char *name, void *function)
{
	static const struct {
		const char *name;
		void *hook;
	} hooks[] = { { CREATE, (void *)create },
		      { REMAP, (void *)remap },
		      { RECORD, (void *)record },
		      { ENQUEUE, (void *)enqueue } };

	for (size_t i = 0; function && i < COUNT_OF(hooks); i++)
		if (!strcmp(name, hooks[i].name))
			return hooks[i].hook;
	return function;
}

static void *CL_API_CALL find_for_platform(cl_platform_id platform, const char *name)
{
	return wrap(name, function_of(platform, name));
}

static void *CL_API_CALL find_for_any_platform(const char *name)
{
	return wrap(name, next.clGetExtensionFunctionAddress(name));
}

void command_buffers_install(cl_icd_dispatch *hooks, uintptr_t (*handle)(struct call *call))
{
	process.handle_call = handle;
	hooks->clGetExtensionFunctionAddressForPlatform = find_for_platform;
	hooks->clGetExtensionFunctionAddress = find_for_any_platform;
}
