/* A hash table from numbers to pointers, which survives a failed allocation. Starts out zeroed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct number_map {
	struct number_map_slot *slots;
	size_t capacity;
	size_t count;
};

/* NULL if the key is not there. */
void *number_map_find(const struct number_map *map, uint64_t key);

/* Adds or replaces. `value` is not NULL. False without memory. */
bool number_map_put(struct number_map *map, uint64_t key, void *value);

/* Leaves it empty. `destroy` may be NULL. */
void number_map_clear(struct number_map *map, void (*destroy)(void *value));
