#include "agent/cuda/program/work_callers.h"

#include <stdatomic.h>

#include "agent/base/lock.h"
#include "agent/base/number_map.h"
#include "agent/callers/callers.h"

/* Work loses its caller if so many calls come between its own and the reading of its record. */
#define CALL_SLOTS (1 << 20)
/* With more, all are forgotten, and their work goes to whoever launches the graph. */
#define NODES_MAX (1 << 21)

static struct {
	pthread_mutex_t lock;
	/* By CUPTI's id. An executable graph has clones of the nodes that were captured. */
	struct number_map nodes;
} process = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* A correlation id in the upper half, and a caller's in the lower. Untouched pages cost nothing. */
static _Atomic uint64_t calls[CALL_SLOTS];

static _Thread_local struct {
	bool gives_work;
	const char *kernel;
} own_call;

void work_callers_follow_call(const struct call_type *type, const CUpti_CallbackData *data,
			      bool is_trace)
{
	if (!type->gives_work)
		return;
	own_call.gives_work = data->callbackSite == CUPTI_API_ENTER && callers_are_on();
	if (!own_call.gives_work)
		return;
	callers_look_for_torch();
	own_call.kernel = type->launches_one_kernel || type->rule->kind == CALL_LAUNCH_COOPERATIVE
				  ? data->symbolName
				  : NULL;
	if (is_trace)
		calls[data->correlationId % CALL_SLOTS] = (uint64_t)data->correlationId << 32 |
							  caller_id(callers_find(own_call.kernel));
}

/* 0 if CUPTI does not tell. */
static uint64_t id_of(CUgraphNode node)
{
	uint64_t id;

	return node && api.cuptiGetGraphNodeId && !api.cuptiGetGraphNodeId(node, &id) ? id : 0;
}

static const Acu__Caller *find_node(uint64_t id)
{
	if (!id)
		return NULL;
	lock_take(&process.lock, LOCK_CUDA_NODE_CALLERS);
	const Acu__Caller *caller = number_map_find(&process.nodes, id);
	lock_release(&process.lock, LOCK_CUDA_NODE_CALLERS);
	return caller;
}

const Acu__Caller *work_callers_of_node(CUgraphNode node)
{
	return callers_are_on() ? find_node(id_of(node)) : NULL;
}

void work_callers_follow_node(const CUpti_GraphData *data, bool is_cloned)
{
	const Acu__Caller *caller = is_cloned             ? work_callers_of_node(data->originalNode)
				    : own_call.gives_work ? callers_find(own_call.kernel)
							  : NULL;
	uint64_t id = caller ? id_of(data->node) : 0;

	if (!id)
		return;
	lock_take(&process.lock, LOCK_CUDA_NODE_CALLERS);
	if (process.nodes.count == NODES_MAX)
		number_map_clear(&process.nodes, NULL);
	number_map_put(&process.nodes, id, (void *)caller);
	lock_release(&process.lock, LOCK_CUDA_NODE_CALLERS);
}

uint32_t work_callers_of_record(uint32_t correlation, uint64_t node)
{
	if (!callers_are_on())
		return 0;

	const Acu__Caller *capturer = find_node(node);
	uint64_t call = calls[correlation % CALL_SLOTS];
	return capturer ? capturer->id : call >> 32 == correlation ? (uint32_t)call : 0;
}
