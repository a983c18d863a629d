/*
 * A module's name is a key in its parent's dictionaries, which other threads may change at any
 * time. So the search reads them through the kernel, which answers a stale pointer with an error.
 * It notes each word that led to the name. Later launches compare those words in the same order,
 * and so follow no pointer that they have not just seen in place.
 */
#include "agent/callers/module_names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/callers/python_objects.h"
#include "proto/support/hash.h"

/* Containers such as ModuleList are never called, so a child may lie this far below. */
#define HOPS_MAX 4
#define WORDS_PER_HOP 9
#define VISITS_MAX 512
#define ENTRIES_MAX 65536
#define KNOWN_MAX 65536
/* A search may fail only because another thread was changing the module. Later ones get rarer. */
#define EAGER_SEARCHES 8
#define NAME_CHARACTERS_MAX 96
#define PATH_BYTES 256

#define TYPE_FLAGS_OFFSET 168
#define TYPE_DICTIONARY_OFFSET 288
#define HAS_MANAGED_DICTIONARY (1 << 4)
#define MANAGED_DICTIONARY_OFFSET (-24)
#define DICTIONARY_KEYS_OFFSET 32
#define DICTIONARY_VALUES_OFFSET 40

#define CHILDREN_KEY "_modules"

struct seen_word {
	uintptr_t address;
	uintptr_t value;
};

struct route {
	size_t word_count;
	struct seen_word words[HOPS_MAX * WORDS_PER_HOP];
	/* Empty if the child was not found. */
	char path[PATH_BYTES];
};

struct known_pair {
	const char *parent, *child;
	struct route route;
	/* How many launches in a row have had no name for it. */
	uint64_t misses;
};

/* A copy of a dictionary's entries, and where they came from. */
struct entries {
	size_t count;
	uintptr_t first_key, key_step;
	uintptr_t first_value, value_step;
	uintptr_t *keys, *values;
};

union string_copy {
	uintptr_t alignment;
	char bytes[128 + (NAME_CHARACTERS_MAX + 1) * sizeof(uint32_t)];
};

/* Returns how many bytes could be read. */
static size_t peek_some(uintptr_t address, void *copy, size_t bytes)
{
	ssize_t count = process_vm_readv(getpid(), &(struct iovec){ copy, bytes }, 1,
					 &(struct iovec){ (void *)address, bytes }, 1, 0);

	return count < 0 ? 0 : (size_t)count;
}

static uintptr_t peek_word(uintptr_t address)
{
	uintptr_t word;

	return peek_some(address, &word, sizeof(word)) == sizeof(word) ? word : 0;
}

static uintptr_t note_word(struct route *route, uintptr_t address, uintptr_t value)
{
	route->words[route->word_count++] = (struct seen_word){ address, value };
	return value;
}

static uintptr_t follow(struct route *route, uintptr_t address)
{
	return note_word(route, address, peek_word(address));
}

/* Only a module with children is asked, and assigning those has given it a real dictionary. */
static uintptr_t follow_to_attributes(struct route *route, uintptr_t object)
{
	uintptr_t type = follow(route, object + PYTHON_TYPE_OFFSET);
	bool is_managed = python.layout->minor >= 11 &&
			  peek_word(type + TYPE_FLAGS_OFFSET) & HAS_MANAGED_DICTIONARY;
	intptr_t offset = is_managed ? MANAGED_DICTIONARY_OFFSET
				     : (intptr_t)peek_word(type + TYPE_DICTIONARY_OFFSET);
	uintptr_t dictionary = is_managed || offset > 0 ? follow(route, object + offset) : 0;

	return dictionary % sizeof(uintptr_t) ? 0 : dictionary;
}

static bool locate_entries(struct entries *entries, uintptr_t keys)
{
	uintptr_t head[5];

	if (peek_some(keys, head, sizeof(head)) != sizeof(head))
		return false;
	/* A table of indices lies between the head and the entries, which may begin with a hash. */
	if (python.layout->minor >= 11) {
		uint8_t index_bits = head[1] >> 8;
		bool has_hashes = !(uint8_t)(head[1] >> 16);

		entries->count = head[3];
		entries->key_step = 2 + has_hashes;
		entries->first_key = keys + (4 + has_hashes) * sizeof(uintptr_t) +
				     ((uintptr_t)1 << index_bits % 32);
	} else {
		size_t width = head[1] <= UINT8_MAX ? 1 : head[1] <= UINT16_MAX ? 2 : 4;

		entries->count = head[4];
		entries->key_step = 3;
		entries->first_key = keys + sizeof(head) + head[1] * width + sizeof(uintptr_t);
	}
	return entries->count && entries->count <= ENTRIES_MAX;
}

static uintptr_t *copy_column(uintptr_t first, size_t step, size_t count)
{
	size_t bytes = ((count - 1) * step + 1) * sizeof(uintptr_t);
	uintptr_t *copy = calloc(1, bytes);

	if (copy)
		peek_some(first, copy, bytes);
	return copy;
}

static void entries_finish(struct entries *entries)
{
	free(entries->keys);
	free(entries->values);
}

/* Without any if it cannot be read. Instances of a class share keys, and keep their values apart.
 */
static struct entries follow_to_entries(struct route *route, uintptr_t dictionary)
{
	struct entries entries = { 0 };

	if (!dictionary ||
	    !locate_entries(&entries, follow(route, dictionary + DICTIONARY_KEYS_OFFSET)))
		return (struct entries){ 0 };

	uintptr_t values = follow(route, dictionary + DICTIONARY_VALUES_OFFSET);
	entries.first_value = values ? values + (python.layout->minor >= 13) * sizeof(uintptr_t)
				     : entries.first_key + sizeof(uintptr_t);
	entries.value_step = values ? 1 : entries.key_step;
	entries.keys = copy_column(entries.first_key, entries.key_step, entries.count);
	entries.values = copy_column(entries.first_value, entries.value_step, entries.count);
	if (!entries.keys || !entries.values)
		entries.count = 0;
	return entries;
}

static uintptr_t follow_to_value(struct route *route, const struct entries *entries, size_t index)
{
	size_t place = index * entries->value_step;

	return note_word(route, entries->first_value + place * sizeof(uintptr_t),
			 entries->values[place]);
}

/* NULL unless the key is a string of a usable length. */
static const char *copy_key(const struct entries *entries, size_t index, union string_copy *copy)
{
	memset(copy, 0, sizeof(*copy));
	peek_some(entries->keys[index * entries->key_step], copy, sizeof(*copy) - 1);
	return python_pointer(copy->bytes, PYTHON_TYPE_OFFSET) == python.string_type &&
			       *(size_t *)(copy->bytes + PYTHON_LENGTH_OFFSET) <=
				       NAME_CHARACTERS_MAX
		       ? copy->bytes
		       : NULL;
}

static struct entries follow_to_children(struct route *route, uintptr_t module)
{
	struct entries attributes = follow_to_entries(route, follow_to_attributes(route, module));
	uintptr_t children = 0;
	union string_copy copy;

	for (size_t i = 0; !children && i < attributes.count; i++) {
		const char *key = copy_key(&attributes, i, &copy);

		if (key && python_ascii(key) && !strcmp(python_ascii(key), CHILDREN_KEY))
			children = follow_to_value(route, &attributes, i);
	}
	entries_finish(&attributes);
	return follow_to_entries(route, children);
}

static void prepend_key(struct route *route, const struct entries *entries, size_t index)
{
	struct description path = { 0 };
	union string_copy copy;
	const char *key = copy_key(entries, index, &copy);

	description_begin(&path, FIELD_MODULE);
	description_append_text(&path, ".");
	if (key)
		python_append(&path, key);
	description_append_text(&path, route->path);
	memcpy(route->path, path.text + 1, sizeof(route->path) - 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by HOPS_MAX */
static bool search(struct route *route, uintptr_t parent, uintptr_t child, int hops, int *visits)
{
	size_t word_count = route->word_count;
	struct entries children = follow_to_children(route, parent);
	size_t shared_count = route->word_count;
	bool is_found = false;

	for (size_t i = 0; !is_found && i < children.count; i++) {
		size_t place = i * children.key_step;

		route->word_count = shared_count;
		note_word(route, children.first_key + place * sizeof(uintptr_t),
			  children.keys[place]);

		uintptr_t module = follow_to_value(route, &children, i);
		is_found = hops == 1 ? module == child
				     : module && --*visits > 0 &&
					       search(route, module, child, hops - 1, visits);
		if (is_found)
			prepend_key(route, &children, i);
	}
	entries_finish(&children);
	if (!is_found)
		route->word_count = word_count;
	return is_found;
}

static void find_route(struct known_pair *pair)
{
	int visits = VISITS_MAX;

	pair->route = (struct route){ 0 };
	for (int hops = 1; hops <= HOPS_MAX; hops++)
		if (search(&pair->route, (uintptr_t)pair->parent, (uintptr_t)pair->child, hops,
			   &visits))
			return;
	follow(&pair->route, (uintptr_t)pair->parent + PYTHON_TYPE_OFFSET);
	follow(&pair->route, (uintptr_t)pair->child + PYTHON_TYPE_OFFSET);
}

/* The words are the interpreter's, which a sanitizer takes for freed once they have moved. */
__attribute__((no_sanitize("address"))) static bool still_holds(const struct route *route)
{
	for (size_t i = 0; i < route->word_count; i++)
		if (*(const volatile uintptr_t *)route->words[i].address != route->words[i].value)
			/* Where the kernel reads nothing, searching again is in vain. */
			return !route->words[0].value;
	return true;
}

static const char *path_between(struct number_map *known, const char *parent, const char *child)
{
	uint64_t key = hash_word(hash_word(HASH_START, (uintptr_t)parent), (uintptr_t)child);
	struct known_pair *pair = number_map_find(known, key);
	bool is_same =
		pair && pair->parent == parent && pair->child == child && still_holds(&pair->route);

	if (is_same && !pair->misses)
		return pair->route.path;
	if (is_same && pair->misses > EAGER_SEARCHES && (pair->misses & (pair->misses - 1))) {
		pair->misses++;
		return "";
	}
	if (!pair && known->count == KNOWN_MAX)
		number_map_clear(known, free);
	if (!pair && (!(pair = malloc(sizeof(*pair))) || !number_map_put(known, key, pair))) {
		free(pair);
		return "";
	}
	pair->parent = parent;
	pair->child = child;
	find_route(pair);
	pair->misses = *pair->route.path ? 0 : 1 + (is_same ? pair->misses : 0);
	return pair->route.path;
}

void module_names_describe(struct number_map *known, const struct python_stack *stack,
			   struct description *description)
{
	size_t count = stack->module_count;

	description_begin(description, FIELD_MODULE);
	description_append_text(description, python_class_name(stack->modules[count - 1]));
	for (size_t i = count - 1; i-- > 0;) {
		const char *path = path_between(known, stack->modules[i + 1], stack->modules[i]);

		description_append_text(description, *path ? path : ".");
		if (!*path)
			description_append_text(description, python_class_name(stack->modules[i]));
	}
}
