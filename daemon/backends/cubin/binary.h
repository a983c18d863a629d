/* The functions and sections of a GPU binary, which is an ELF file. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>

#define INSTRUCTION_BYTES 16

struct binary {
	int fd;
	Elf *elf;
	Elf_Data *symbols;
	/* Section numbers too large for a symbol, or NULL. */
	Elf_Data *wide_sections;
	size_t symbol_count;
	size_t symbol_names;
	size_t section_names;
};

struct binary_symbol {
	const char *name;
	size_t index;
	bool is_function;
	size_t section;
	/* Within the section. */
	uint64_t start;
	uint64_t size;
};

/* Call binary_close() whether or not it succeeds. The error is a clause. */
bool binary_open(struct binary *binary, const char *path, GError **error);
void binary_close(struct binary *binary);

bool binary_symbol_at(const struct binary *binary, size_t index, struct binary_symbol *symbol);
bool binary_find_function(const struct binary *binary, const char *name,
			  struct binary_symbol *function);

/* "" for a section that does not exist. */
const char *binary_section_name(const struct binary *binary, size_t section);

/* NULL if there is none with any content. */
Elf_Data *binary_find_section(const struct binary *binary, const char *name);
