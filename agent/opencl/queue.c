#include "agent/opencl/queue.h"

#include <stdatomic.h>
#include <string.h>

#include "agent/opencl/handles.h"

/* Room for every property that a queue takes, with its value. Longer lists are left alone. */
#define PROPERTY_WORDS_MAX 32

struct queue {
	cl_command_queue handle;
	struct queue_identity identity;
	bool hides_profiling;
	/* As the program gave them, with the final zero. */
	cl_queue_properties properties[PROPERTY_WORDS_MAX];
	size_t property_words;
};

static struct {
	/* Of struct queue, and of the number of each context. */
	struct number_map queues, contexts;
	_Atomic uint64_t queue_count, context_count;
} process;

uint64_t queue_number_context(cl_context handle)
{
	_Atomic uint64_t *number = handles_add(&process.contexts, handle, sizeof(*number));

	if (number && !*number)
		atomic_compare_exchange_strong(number, &(uint64_t){ 0 }, ++process.context_count);
	return number ? *number : 0;
}

static cl_command_queue remember(cl_context context, struct queue *created)
{
	struct queue *entry =
		created->handle ? handles_add(&process.queues, created->handle, sizeof(*entry))
				: NULL;

	if (entry) {
		created->identity = (struct queue_identity){ queue_number_context(context),
							     ++process.queue_count };
		*entry = *created;
	}
	return created->handle;
}

static struct queue recall(cl_command_queue handle)
{
	const struct queue *entry = handles_find(&process.queues, handle);

	return entry ? *entry : (struct queue){ 0 };
}

struct queue_identity queue_identify(cl_command_queue handle)
{
	return recall(handle).identity;
}

cl_device_id queue_device(cl_command_queue handle)
{
	cl_device_id device;

	return next.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(device), &device, NULL)
		       ? NULL
		       : device;
}

static cl_command_queue CL_API_CALL create_queue(cl_context context, cl_device_id device,
						 cl_command_queue_properties flags, cl_int *status)
{
	struct queue queue = {
		.handle = next.clCreateCommandQueue(context, device,
						    flags | CL_QUEUE_PROFILING_ENABLE, status),
		.hides_profiling = !(flags & CL_QUEUE_PROFILING_ENABLE),
	};

	if (!queue.handle)
		queue = (struct queue){ .handle = next.clCreateCommandQueue(context, device, flags,
									    status) };
	return remember(context, &queue);
}

/* Fills `changed`, and returns false if the program's own list must be used. */
static bool add_profiling(struct queue *queue, const cl_queue_properties *asked,
			  cl_queue_properties *changed)
{
	cl_queue_properties *flags = NULL;
	size_t words = 0;

	for (; asked && asked[words]; words += 2) {
		if (words + 2 >= PROPERTY_WORDS_MAX)
			return false;
		memcpy(changed + words, asked + words, 2 * sizeof(*asked));
		if (asked[words] == CL_QUEUE_PROPERTIES)
			flags = changed + words + 1;
	}
	memcpy(queue->properties, changed, words * sizeof(*changed));
	queue->property_words = asked ? words + 1 : 0;
	if (!flags) {
		changed[words] = CL_QUEUE_PROPERTIES;
		flags = changed + words + 1;
	}
	if (*flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE))
		return false;
	*flags |= CL_QUEUE_PROFILING_ENABLE;
	return true;
}

static cl_command_queue CL_API_CALL create_queue_with_properties(cl_context context,
								 cl_device_id device,
								 const cl_queue_properties *asked,
								 cl_int *status)
{
	cl_queue_properties changed[PROPERTY_WORDS_MAX + 2] = { 0 };
	struct queue queue = { 0 };

	if (add_profiling(&queue, asked, changed))
		queue.handle =
			next.clCreateCommandQueueWithProperties(context, device, changed, status);
	queue.hides_profiling = queue.handle != NULL;
	if (!queue.handle)
		queue.handle =
			next.clCreateCommandQueueWithProperties(context, device, asked, status);
	return remember(context, &queue);
}

static cl_int CL_API_CALL get_queue_info(cl_command_queue handle, cl_command_queue_info name,
					 size_t size, void *value, size_t *size_out)
{
	const struct queue queue = recall(handle);

	/* The first call asks whether this version of OpenCL knows the query. */
	if (queue.hides_profiling && name == CL_QUEUE_PROPERTIES_ARRAY &&
	    !next.clGetCommandQueueInfo(handle, name, 0, NULL, &(size_t){ 0 }))
		return call_answer(queue.properties,
				   queue.property_words * sizeof(*queue.properties), size, value,
				   size_out);

	cl_int status = next.clGetCommandQueueInfo(handle, name, size, value, size_out);
	if (!status && value && queue.hides_profiling && name == CL_QUEUE_PROPERTIES)
		*(cl_command_queue_properties *)value &=
			~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
	return status;
}

static cl_int CL_API_CALL get_profiling_info(cl_event event, cl_profiling_info name, size_t size,
					     void *value, size_t *size_out)
{
	cl_command_queue handle;

	if (!next.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(handle), &handle, NULL) &&
	    recall(handle).hides_profiling)
		return CL_PROFILING_INFO_NOT_AVAILABLE;
	return next.clGetEventProfilingInfo(event, name, size, value, size_out);
}

void queue_install(cl_icd_dispatch *hooks)
{
	hooks->clCreateCommandQueue = create_queue;
	hooks->clCreateCommandQueueWithProperties = create_queue_with_properties;
	hooks->clGetCommandQueueInfo = get_queue_info;
	hooks->clGetEventProfilingInfo = get_profiling_info;
}
