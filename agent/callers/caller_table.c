#include "agent/callers/caller_table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "agent/base/lock.h"
#include "agent/base/number_map.h"
#include "agent/link/link.h"
#include "proto/support/hash.h"

/* The lists of operators follow it, and then the description, into which all texts point. */
struct entry {
	Acu__Caller caller;
	/* The last session that has heard of it. */
	atomic_uint session;
	size_t length;
	char *text;
};

static struct {
	pthread_mutex_t lock;
	/* Held while one is sent, so that no other thread names it first. */
	pthread_mutex_t announcement_lock;
	struct number_map by_hash;
	struct entry *by_id[CALLERS_MAX + 1];
	atomic_uint count;
	atomic_uint session;
	atomic_uint session_told_of_limit;
} process = { PTHREAD_MUTEX_INITIALIZER, .announcement_lock = PTHREAD_MUTEX_INITIALIZER };

static uint64_t hash_of(const struct description *description)
{
	uint64_t hash = HASH_START, word;
	size_t at = 0;

	for (; at + sizeof(word) <= description->length; at += sizeof(word)) {
		memcpy(&word, description->text + at, sizeof(word));
		hash = hash_word(hash, word);
	}
	while (at < description->length)
		hash = hash_byte(hash, description->text[at++]);
	return hash;
}

static size_t count_fields(const struct description *description, enum field field)
{
	const char *end = description->text + description->length;
	size_t count = 0;

	for (const char *at = description->text; at < end; at += strlen(at) + 1)
		count += *at == (char)field;
	return count;
}

static void set_field(Acu__Caller *caller, enum field field, char *text)
{
	switch (field) {
	case FIELD_OPERATOR:
		caller->operators[caller->n_operators++] = text;
		break;
	case FIELD_FORWARD_OPERATOR:
		caller->forward_operators[caller->n_forward_operators++] = text;
		break;
	case FIELD_SHAPES:
		caller->shapes = text;
		break;
	case FIELD_FORWARD_SHAPES:
		caller->forward_shapes = text;
		break;
	case FIELD_MODULE:
		caller->module = text;
		break;
	case FIELD_FILE:
		caller->file = text;
		break;
	case FIELD_LINE:
		caller->line = strtoul(text, NULL, 10);
		break;
	case FIELD_SYMBOL:
		caller->is_native = true;
		/* fall through */
	case FIELD_FUNCTION:
		caller->function = text;
		break;
	}
}

static struct entry *create_entry(const struct description *description)
{
	size_t own = count_fields(description, FIELD_OPERATOR);
	size_t all = own + count_fields(description, FIELD_FORWARD_OPERATOR);
	struct entry *entry = malloc(sizeof(*entry) + all * sizeof(char *) + description->length);

	if (!entry)
		return NULL;

	char **names = (char **)(entry + 1);
	*entry = (struct entry){ ACU__CALLER__INIT, .length = description->length,
				 .text = (char *)(names + all) };
	memcpy(entry->text, description->text, entry->length);
	entry->caller.operators = names;
	entry->caller.forward_operators = names + own;
	for (char *at = entry->text; at < entry->text + entry->length; at += strlen(at) + 1)
		set_field(&entry->caller, *at, at + 1);
	return entry;
}

static struct entry *add_locked(const struct description *description, uint64_t hash)
{
	struct entry *entry = process.count < CALLERS_MAX ? create_entry(description) : NULL;

	if (!entry || !number_map_put(&process.by_hash, hash, entry)) {
		free(entry);
		return NULL;
	}
	entry->caller.id = process.count + 1;
	process.by_id[entry->caller.id] = entry;
	process.count++;
	return entry;
}

const Acu__Caller *caller_table_intern(const struct description *description)
{
	uint64_t hash = hash_of(description);
	struct entry *entry;

	if (!description->length)
		return NULL;
	lock_take(&process.lock, LOCK_CALLERS);
	while ((entry = number_map_find(&process.by_hash, hash)) &&
	       (entry->length != description->length ||
		memcmp(entry->text, description->text, entry->length) != 0))
		hash++;
	if (!entry)
		entry = add_locked(description, hash);
	lock_release(&process.lock, LOCK_CALLERS);
	return entry ? &entry->caller : NULL;
}

bool caller_table_has_room_for_shapes(void)
{
	return process.count < CALLERS_MAX / 2;
}

void caller_table_begin_session(void)
{
	process.session++;
}

void caller_table_announce(uint32_t id)
{
	struct entry *entry = process.by_id[id];

	if (!entry || entry->session == process.session)
		return;
	lock_take(&process.announcement_lock, LOCK_CALLER_ANNOUNCEMENT);
	if (entry->session != process.session)
		link_send(AGENT_MESSAGE(CALLER, caller, &entry->caller));
	entry->session = process.session;
	lock_release(&process.announcement_lock, LOCK_CALLER_ANNOUNCEMENT);
	if (!caller_table_has_room_for_shapes() &&
	    atomic_exchange(&process.session_told_of_limit, process.session) != process.session)
		link_note("A process has had %d different callers, so further launches have no "
			  "shapes, and after twice as many, new callers are left out.",
			  CALLERS_MAX / 2);
}
