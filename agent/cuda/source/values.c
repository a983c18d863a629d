#include "agent/cuda/source/values.h"

#include "agent/base/vector.h"
#include "agent/cuda/source/binaries.h"
#include "agent/link/link.h"
#include "agent/session/function.h"
#include "proto/protocol.h"

static struct {
	VECTOR(uint32_t) binaries, functions, offsets, counters;
	VECTOR(uint64_t) values;
	const char *missing_reason;
	/* Most readings are of the same function as the one before. */
	const char *last_symbol;
	const struct function *last_function;
} taken;

static const struct function *find_function(const char *symbol)
{
	if (symbol != taken.last_symbol) {
		taken.last_function = function_intern(symbol);
		binaries_save_for(symbol);
	}
	taken.last_symbol = symbol;
	return taken.last_function;
}

void readings_add(struct reading reading)
{
	if (taken.missing_reason || !reading.value || !reading.symbol)
		return;

	const struct function *function = find_function(reading.symbol);
	if (taken.values.count == SOURCE_VALUES_MAX)
		taken.missing_reason =
			"its code gives over " STRINGIFY(SOURCE_VALUES_MAX) " readings";
	else if (!function || !vector_push(&taken.binaries, reading.binary) ||
		 !vector_push(&taken.functions, function->id) ||
		 !vector_push(&taken.offsets, reading.offset) ||
		 !vector_push(&taken.counters, reading.counter) ||
		 !vector_push(&taken.values, reading.value))
		taken.missing_reason = "the host ran out of memory";
}

size_t readings_count(void)
{
	return taken.values.count;
}

static void forget(void)
{
	taken.binaries.count = taken.functions.count = taken.offsets.count = 0;
	taken.counters.count = taken.values.count = 0;
	taken.missing_reason = taken.last_symbol = NULL;
}

void readings_send(Acu__SourceValues message)
{
	if (!message.missing_reason || !*message.missing_reason)
		message.missing_reason = (char *)taken.missing_reason;
	if (!message.missing_reason) {
		message.n_binaries = message.n_functions = message.n_offsets = taken.values.count;
		message.n_counters = message.n_values = taken.values.count;
		message.binaries = taken.binaries.items;
		message.functions = taken.functions.items;
		message.offsets = taken.offsets.items;
		message.counters = taken.counters.items;
		message.values = taken.values.items;
	}
	link_send(AGENT_MESSAGE(SOURCE_VALUES, source_values, &message));
	forget();
}
