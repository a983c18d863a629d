/* Every driver call that CUPTI knows, with its rule, and which of them have their callbacks on. */
#pragma once

#include <stdatomic.h>

#include "agent/cuda/driver/calls.h"

struct call_table {
	CUpti_SubscriberHandle subscriber;
	struct call_type types[CALLBACK_ID_LIMIT];
	/* For CALLS_FOR_WORK; see call_table_mute_work(). */
	atomic_bool is_work_muted;
	atomic_uint open_work_calls;
};

enum call_group {
	CALLS_FOR_PROFILES,
	CALLS_FOR_TRACES,
	/* Those that give a GPU work, and those by which a program learns that it is done. */
	CALLS_FOR_WORK,
	/* The first of those. */
	CALLS_THAT_GIVE_WORK,
	CALLS_THAT_LAUNCH,
	CALLS_FOR_MIGRATIONS,
	ALL_CALLS,
};

struct switch_count {
	unsigned switched;
	unsigned refused;
};

void call_table_init(struct call_table *table, CUpti_SubscriberHandle subscriber);

/* Never NULL. */
const struct call_type *call_table_find(const struct call_table *table, CUpti_CallbackId id);

/* Turning on any of CALLS_FOR_WORK ends their muting. */
struct switch_count call_table_switch(struct call_table *table, enum call_group group, bool is_on);

static inline bool call_is_for_work(const struct call_type *type)
{
	return type->gives_work || type->may_wait;
}

/* Around each outermost such call. If the first is false, ignore the call. */
bool call_table_open_work(struct call_table *table);
void call_table_close_work(struct call_table *table);

/* Has such calls ignored from now on. Their callbacks stay on. */
void call_table_mute_work(struct call_table *table);

/*
 * Also turns their callbacks off, which cost a launch over a microsecond, unless another such call
 * is open. Only for the exit of one, and before any muting: CUPTI gives no new correlation ids to a
 * thread whose callback went off during a call.
 */
void call_table_turn_work_off(struct call_table *table);
