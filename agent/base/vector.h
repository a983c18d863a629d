/* Growable arrays that survive a failed allocation, since the agent must never end its host. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for one more item. */
#define vector_reserve(vector)                                                                 \
	((vector)->count < (vector)->capacity ||                                               \
	 ((vector)->items =                                                                    \
		  vector_grow((vector)->items, &(vector)->capacity, sizeof(*(vector)->items)), \
	  (vector)->count < (vector)->capacity))

#define vector_push(vector, item) \
	(vector_reserve(vector) && ((vector)->items[(vector)->count++] = (item), true))

/* On failure, returns `items` and leaves the capacity alone. */
static inline void *vector_grow(void *items, size_t *capacity, size_t item_size)
{
	size_t larger = *capacity * 2 + 16;
	void *grown = reallocarray(items, larger, item_size);

	if (!grown)
		return items;
	*capacity = larger;
	return grown;
}
