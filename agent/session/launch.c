#include "agent/session/launch.h"

#include "agent/callers/callers.h"
#include "proto/support/macros.h"

struct launch launch_blank(void)
{
	struct launch launch = { .resources = ACU__RESOURCES__INIT };

	launch.resources.registers_per_thread = RESOURCE_UNKNOWN;
	launch.resources.static_shared_bytes = RESOURCE_UNKNOWN;
	launch.resources.dynamic_shared_bytes = RESOURCE_UNKNOWN;
	launch.resources.stack_bytes_per_thread = RESOURCE_UNKNOWN;
	launch.resources.resident_blocks = RESOURCE_UNKNOWN;
	return launch;
}

Acu__Launch launch_message(struct launch *launch)
{
	Acu__Launch message = ACU__LAUNCH__INIT;

	message.device = launch->device;
	message.function = launch->function;
	message.context = launch->context;
	message.stream = launch->stream;
	message.n_grid = launch->grid[0] ? COUNT_OF(launch->grid) : 0;
	message.grid = launch->grid;
	message.n_block = launch->block[0] ? COUNT_OF(launch->block) : 0;
	message.block = launch->block;
	message.thread_count = launch->thread_count;
	message.resources = &launch->resources;
	message.duration_ns = launch->duration_ns;
	message.ranges = launch->ranges;
	message.caller = caller_id(launch->caller);
	caller_table_announce(message.caller);
	message.is_unprofiled = launch->is_unprofiled;
	message.unit = launch->unit;
	message.kernel_count = launch->kernel_count;
	message.rotation = launch->rotation;
	message.ordinal = launch->ordinal;
	message.begun_id = launch->begun_id;
	message.may_overlap = launch->may_overlap;
	message.missing_reason = (char *)launch->missing_reason;
	return message;
}
