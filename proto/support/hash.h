/* FNV-1a, for tables and keys that no adversary chooses. */
#pragma once

#include <stdint.h>

#define HASH_START 0xcbf29ce484222325

static inline uint64_t hash_byte(uint64_t hash, unsigned char byte)
{
	return (hash ^ byte) * 0x100000001b3;
}

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
	for (unsigned shift = 0; shift < 64; shift += 8)
		hash = hash_byte(hash, (unsigned char)(number >> shift));
	return hash;
}

static inline uint64_t hash_text(uint64_t hash, const char *text)
{
	do
		hash = hash_byte(hash, *text);
	while (*text++);
	return hash;
}

/* Not FNV: one step for the whole word, for lookups on the path of every launch. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}
