/* Code for another process, which loads the agent there. Only x86-64 has it. */
#pragma once

#include <stdint.h>

/* It follows the code, at that process's addresses. The agent's path follows in turn. */
struct loader_table {
	uint64_t functions[4];
	char entry_name[32];
};

#define LOADER_FUNCTION_NAMES                                         \
	{                                                             \
		"pthread_create", "pthread_detach", "dlopen", "dlsym" \
	}

/*
 * A thread that has left a system call can run it, with rcx saying where to go on. It keeps every
 * other register, and only starts a new thread, which does the rest.
 */
extern const char loader_code[], loader_code_end[];
