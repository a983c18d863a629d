/*
 * Every OpenCL call takes and returns only integers and pointers, at most 14. The Linux calling
 * conventions give each a whole word and leave the stack to the caller, so one type serves all.
 */
#pragma once

#include <stdint.h>

#define WORDS(X) \
	X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13)
#define PARAMETER(place) uintptr_t word##place
#define NAMED_WORD(place) word##place
#define STORED_WORD(place) words[place]

typedef uintptr_t (*any_call)(WORDS(PARAMETER));

/* For a table X(name, ...). The file has a `struct call` that ends with `below`, and pass_on(). */
#define DEFINE_HOOK(name, ...)                                  \
	static struct call call_##name = { __VA_ARGS__, NULL }; \
	static uintptr_t hook_##name(WORDS(PARAMETER))          \
	{                                                       \
		uintptr_t words[] = { WORDS(NAMED_WORD) };      \
                                                                \
		return pass_on(&call_##name, #name, words);     \
	}

/* Goes around the entry that is in `hooks` already. */
#define INSTALL_HOOK(name, ...) \
	call_##name.below = any_call_wrap((void **)&hooks->name, (void *)next.name, hook_##name);

static inline any_call any_call_wrap(void **slot, void *fallback, any_call hook)
{
	any_call below = (any_call)(*slot ? *slot : fallback);

	if (below)
		*slot = (void *)hook;
	return below;
}
