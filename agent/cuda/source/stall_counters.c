#include "agent/cuda/source/stall_counters.h"

#include <string.h>

#include "proto/protocol.h"

#define NAME_LEAD "_warps_issue_"
#define STALLED "stalled_"
#define NOT_ISSUED "_not_issued"

static struct {
	char names[STALL_COUNTERS_MAX][CUPTI_STALL_REASON_STRING_SIZE];
	Acu__StallCounter by_id[STALL_COUNTERS_MAX];
	Acu__StallCounter *listed[STALL_COUNTERS_MAX];
	size_t unannounced;
} stalls;

static void add(uint32_t id, char *name)
{
	char *reason = strstr(name, NAME_LEAD);
	char *ending = strstr(name, NOT_ISSUED);

	if (!reason || id >= STALL_COUNTERS_MAX)
		return;

	Acu__StallCounter *counter = stalls.listed[stalls.unannounced++] = &stalls.by_id[id];
	acu__stall_counter__init(counter);
	counter->id = id;
	reason += strlen(NAME_LEAD);
	counter->reason =
		strncmp(reason, STALLED, strlen(STALLED)) ? reason : reason + strlen(STALLED);
	counter->is_not_issued = ending != NULL;
	if (ending)
		*ending = '\0';
}

bool stall_counters_load(CUcontext context)
{
	uint32_t ids[STALL_COUNTERS_MAX];
	char *names[STALL_COUNTERS_MAX];
	size_t count = 0;

	memset(&stalls, 0, sizeof(stalls));
	for (size_t i = 0; i < STALL_COUNTERS_MAX; i++)
		names[i] = stalls.names[i];
	if (api.cuptiPCSamplingGetNumStallReasons(&(CUpti_PCSamplingGetNumStallReasonsParams){
		    CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, context, &count }) ||
	    count > STALL_COUNTERS_MAX ||
	    api.cuptiPCSamplingGetStallReasons(&(CUpti_PCSamplingGetStallReasonsParams){
		    CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context, count, ids, names }))
		return false;
	for (size_t i = 0; i < count; i++)
		add(ids[i], names[i]);
	return stalls.unannounced > 0;
}

bool stall_counters_include(uint32_t id)
{
	return id < STALL_COUNTERS_MAX && stalls.by_id[id].reason;
}

void stall_counters_announce(Acu__SourceValues *message)
{
	message->stall_counters = stalls.listed;
	message->n_stall_counters = stalls.unannounced;
	stalls.unannounced = 0;
}
