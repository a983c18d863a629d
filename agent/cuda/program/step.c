#include "agent/cuda/program/step.h"

#include <string.h>

bool launch_request_read(struct launch_request *request, enum call_kind kind,
			 const void *parameters)
{
	if (kind == CALL_LAUNCH_GRAPH) {
		const cuGraphLaunch_params *call = parameters;

		*request = (struct launch_request){ .graph = call->hGraph,
						    .config.hStream = call->hStream };
	} else if (kind == CALL_LAUNCH_EX) {
		const cuLaunchKernelEx_params *call = parameters;

		if (!call->config || (call->config->numAttrs && !call->config->attrs))
			return false;
		*request = (struct launch_request){ .handle = call->f,
						    .config = *call->config,
						    .parameters = call->kernelParams,
						    .extra = call->extra };
	} else {
		/* A cooperative launch has the same parameters but for the last. */
		const cuLaunchKernel_params *call = parameters;

		*request = (struct launch_request){
			.handle = call->f,
			.config = { .gridDimX = call->gridDimX,
				    .gridDimY = call->gridDimY,
				    .gridDimZ = call->gridDimZ,
				    .blockDimX = call->blockDimX,
				    .blockDimY = call->blockDimY,
				    .blockDimZ = call->blockDimZ,
				    .sharedMemBytes = call->sharedMemBytes,
				    .hStream = call->hStream },
			.is_cooperative = kind == CALL_LAUNCH_COOPERATIVE,
			.parameters = call->kernelParams,
			.extra = kind == CALL_LAUNCH ? call->extra : NULL,
		};
	}
	return request->handle || request->graph;
}

/* Events belong to the program's own run, and a serial replay has nothing to overlap. */
static bool is_replayed(CUlaunchAttributeID attribute)
{
	return attribute != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
	       attribute != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
	       attribute != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
}

/* A replay may run on another stream, so the policy of this one goes with the launch. */
static void add_cache_policy(CUlaunchConfig *config, const struct launch_request *request)
{
	CUlaunchAttribute policy = { .id = CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW };

	for (unsigned i = 0; i < config->numAttrs; i++)
		if (config->attrs[i].id == policy.id)
			return;
	if (request->policy)
		policy.value.accessPolicyWindow = *request->policy;
	else if (!api.cuStreamGetAttribute ||
		 api.cuStreamGetAttribute(config->hStream, policy.id, &policy.value))
		return;
	if (policy.value.accessPolicyWindow.num_bytes)
		config->attrs[config->numAttrs++] = policy;
}

static void copy_attributes(CUlaunchConfig *config, const struct launch_request *request)
{
	config->numAttrs = 0;
	for (unsigned i = 0; i < request->config.numAttrs; i++)
		if (is_replayed(request->config.attrs[i].id))
			config->attrs[config->numAttrs++] = request->config.attrs[i];
	if (request->is_cooperative)
		config->attrs[config->numAttrs++] = (CUlaunchAttribute){
			.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
			.value.cooperative = 1,
		};
	add_cache_policy(config, request);
}

static bool copy_packed_arguments(struct step *step, void **extra)
{
	const void *buffer = NULL;
	const size_t *size = NULL;

	for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
		if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
			buffer = extra[1];
		else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
			size = extra[1];
	}
	if (!buffer || !size)
		return false;
	memcpy(step->arguments, buffer,
	       *size < step->kernel->parameter_bytes ? *size : step->kernel->parameter_bytes);
	return true;
}

static bool copy_arguments(struct step *step, const struct launch_request *request)
{
	const struct kernel *kernel = step->kernel;

	for (size_t i = 0; i < kernel->parameters.count; i++) {
		const struct parameter *parameter = &kernel->parameters.items[i];

		step->argument_pointers[i] = step->arguments + parameter->offset;
		if (!request->parameters)
			continue;
		if (!request->parameters[i])
			return false;
		memcpy(step->argument_pointers[i], request->parameters[i], parameter->size);
	}
	return request->parameters || !kernel->parameters.count ||
	       copy_packed_arguments(step, request->extra);
}

bool step_from_launch(struct step *step, struct kernel *kernel,
		      const struct launch_request *request)
{
	*step = (struct step){ .kind = CALL_LAUNCH, .kernel = kernel, .config = request->config };
	step->config.attrs = calloc(request->config.numAttrs + 2, sizeof(CUlaunchAttribute));
	step->arguments = calloc(kernel->parameter_bytes + 1, 1);
	step->argument_pointers = calloc(kernel->parameters.count + 1, sizeof(void *));
	if (!step->config.attrs || !step->arguments || !step->argument_pointers ||
	    !copy_arguments(step, request)) {
		step_finish(step);
		return false;
	}
	copy_attributes(&step->config, request);
	return true;
}

/* The synchronous forms of these calls lack only the final stream parameter. */
static struct step step_from_transfer(enum call_kind kind, const void *parameters)
{
	const cuMemsetD8_v2_params *bytes = parameters;
	const cuMemsetD16_v2_params *halves = parameters;
	const cuMemsetD32_v2_params *words = parameters;
	const cuMemcpyDtoD_v2_params *copy = parameters;

	switch (kind) {
	case CALL_FILL_8:
		return (struct step){ kind, .to = bytes->dstDevice, .value = bytes->uc,
				      .bytes = bytes->N };
	case CALL_FILL_16:
		return (struct step){ kind, .to = halves->dstDevice, .value = halves->us,
				      .bytes = halves->N * sizeof(uint16_t) };
	case CALL_FILL_32:
		return (struct step){ kind, .to = words->dstDevice, .value = words->ui,
				      .bytes = words->N * sizeof(uint32_t) };
	default:
		return (struct step){ CALL_COPY, .to = copy->dstDevice, .from = copy->srcDevice,
				      .bytes = copy->ByteCount };
	}
}

struct step step_from_call(const struct call_type *type, const CUpti_CallbackData *call)
{
	const void *parameters = call->functionParams;
	const cuEventRecord_params *record = parameters;
	const cuStreamWaitEvent_params *join = parameters;
	/* Every fill and copy has its stream in this place. */
	const cuMemcpyAsync_params *transfer = parameters;
	struct step step = { .kind = type->rule->kind };
	CUstream stream = NULL;

	switch (step.kind) {
	case CALL_RECORD_EVENT:
		step.event = record->hEvent;
		stream = record->hStream;
		break;
	case CALL_JOIN_EVENT:
		step.event = join->hEvent;
		stream = join->hStream;
		break;
	case CALL_QUERY_EVENT:
	case CALL_WAIT_EVENT:
		step = (struct step){ CALL_WAIT_EVENT, .event = record->hEvent };
		break;
	case CALL_QUERY_STREAM:
	case CALL_WAIT_STREAM:
		step.kind = CALL_WAIT_STREAM;
		stream = join->hStream;
		break;
	case CALL_WAIT_CONTEXT:
		break;
	default:
		step = step_from_transfer(step.kind, parameters);
		stream = type->is_asynchronous ? transfer->hStream : NULL;
	}
	step.config.hStream = call_resolve_stream(type, stream);
	step.context = context_of_stream(stream, call->context);
	step.thread = pthread_self();
	return step;
}

unsigned step_kernel_count(const struct step *step)
{
	unsigned count = 0;

	for (const struct step *part = step_first_part(step); part < step_parts_end(step); part++)
		count += part->kernel != NULL;
	return count;
}

size_t step_word_count(const struct step *step)
{
	return step->kernel ? step->kernel->parameter_bytes / sizeof(CUdeviceptr) : 2;
}

CUdeviceptr step_word(const struct step *step, size_t index)
{
	CUdeviceptr word;

	if (!step->kernel)
		return index ? step->from : step->to;
	memcpy(&word, step->arguments + index * sizeof(word), sizeof(word));
	return word;
}

CUresult step_issue(const struct step *step, CUstream stream)
{
	CUlaunchConfig config = step->config;

	switch (step->kind) {
	case CALL_HARMLESS:
		return CUDA_SUCCESS;
	case CALL_RECORD_EVENT:
		return api.cuEventRecord(step->event, stream);
	case CALL_JOIN_EVENT:
		return api.cuStreamWaitEvent(stream, step->event, 0);
	case CALL_WAIT_EVENT:
		return api.cuEventSynchronize(step->event);
	case CALL_WAIT_STREAM:
		return api.cuStreamSynchronize(stream);
	case CALL_WAIT_CONTEXT:
		return api.cuCtxSynchronize();
	case CALL_FILL_8:
		return api.cuMemsetD8Async(step->to, step->value, step->bytes, stream);
	case CALL_FILL_16:
		return api.cuMemsetD16Async(step->to, step->value, step->bytes / sizeof(uint16_t),
					    stream);
	case CALL_FILL_32:
		return api.cuMemsetD32Async(step->to, step->value, step->bytes / sizeof(uint32_t),
					    stream);
	case CALL_COPY:
		return api.cuMemcpyAsync(step->to, step->from, step->bytes, stream);
	case CALL_LAUNCH_GRAPH:
		return api.cuGraphLaunch(step->graph, stream);
	default:
		config.hStream = stream;
		return api.cuLaunchKernelEx(&config, step->kernel->handle, step->argument_pointers,
					    NULL);
	}
}

static void free_arguments(const struct step *step)
{
	free(step->config.attrs);
	free(step->arguments);
	free(step->argument_pointers);
}

void step_finish(struct step *step)
{
	for (size_t i = 0; i < step->parts.count; i++)
		free_arguments(&step->parts.items[i]);
	free(step->parts.items);
	free_arguments(step);
	*step = (struct step){ 0 };
}
