#include "agent/base/number_map.h"

#include <stdlib.h>

#include "proto/support/hash.h"

#define FIRST_CAPACITY 64

struct number_map_slot {
	uint64_t key;
	void *value;
};

static struct number_map_slot *slot_of(const struct number_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1, place = hash_word(HASH_START, key) & mask;

	while (map->slots[place].value && map->slots[place].key != key)
		place = (place + 1) & mask;
	return &map->slots[place];
}

void *number_map_find(const struct number_map *map, uint64_t key)
{
	return map->count ? slot_of(map, key)->value : NULL;
}

static bool grow(struct number_map *map)
{
	struct number_map larger = { .capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY,
				     .count = map->count };

	if (!(larger.slots = calloc(larger.capacity, sizeof(*larger.slots))))
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*slot_of(&larger, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = larger;
	return true;
}

bool number_map_put(struct number_map *map, uint64_t key, void *value)
{
	if (2 * map->count >= map->capacity && !grow(map))
		return false;

	struct number_map_slot *slot = slot_of(map, key);
	map->count += !slot->value;
	*slot = (struct number_map_slot){ key, value };
	return true;
}

void number_map_clear(struct number_map *map, void (*destroy)(void *value))
{
	for (size_t i = 0; destroy && i < map->capacity; i++)
		if (map->slots[i].value)
			destroy(map->slots[i].value);
	free(map->slots);
	*map = (struct number_map){ 0 };
}
