/* Every driver call that CUPTI knows, with its rule, and which of them have their callbacks on. */
#pragma once

#include "agent/cuda/driver/calls.h"

struct call_table {
	CUpti_SubscriberHandle subscriber;
	struct call_type types[CALLBACK_ID_LIMIT];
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

struct switch_count call_table_switch(const struct call_table *table, enum call_group group,
				      bool is_on);
