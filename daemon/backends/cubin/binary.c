#include "daemon/backends/cubin/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proto/support/failure.h"

static void find_symbols(struct binary *binary)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_SYMTAB && !binary->symbols) {
			binary->symbols = elf_getdata(section, NULL);
			binary->symbol_names = header.sh_link;
		} else if (header.sh_type == SHT_SYMTAB_SHNDX && !binary->wide_sections) {
			binary->wide_sections = elf_getdata(section, NULL);
		}
	}
	binary->symbol_count = binary->symbols ? binary->symbols->d_size / sizeof(Elf64_Sym) : 0;
}

bool binary_open(struct binary *binary, const char *path, GError **error)
{
	*binary = (struct binary){ .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	if (binary->fd < 0)
		return fail(error, "the program could not leave its binary for acu (%s)",
			    g_strerror(errno));
	elf_version(EV_CURRENT);
	binary->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
	if (binary->elf && gelf_getclass(binary->elf) == ELFCLASS64 &&
	    !elf_getshdrstrndx(binary->elf, &binary->section_names))
		find_symbols(binary);
	return binary->symbol_count || fail(error, "its binary is not an ELF file with symbols");
}

void binary_close(struct binary *binary)
{
	elf_end(binary->elf);
	if (binary->fd >= 0)
		close(binary->fd);
}

bool binary_symbol_at(const struct binary *binary, size_t index, struct binary_symbol *symbol)
{
	Elf32_Word wide_section = 0;
	GElf_Sym entry;

	if (index >= binary->symbol_count ||
	    !gelf_getsymshndx(binary->symbols, binary->wide_sections, (int)index, &entry,
			      &wide_section))
		return false;
	*symbol = (struct binary_symbol){
		.name = elf_strptr(binary->elf, binary->symbol_names, entry.st_name),
		.index = index,
		.is_function = GELF_ST_TYPE(entry.st_info) == STT_FUNC,
		.section = entry.st_shndx == SHN_XINDEX ? wide_section : entry.st_shndx,
		.start = entry.st_value,
		.size = entry.st_size,
	};
	return symbol->name != NULL;
}

bool binary_find_function(const struct binary *binary, const char *name,
			  struct binary_symbol *function)
{
	GElf_Shdr section;

	for (size_t i = 0; i < binary->symbol_count; i++) {
		if (!binary_symbol_at(binary, i, function) || !function->is_function ||
		    !function->section || !g_str_equal(function->name, name) ||
		    !gelf_getshdr(elf_getscn(binary->elf, function->section), &section))
			continue;
		/* The functions that follow it in its section are counted as part of it. */
		if (!function->start)
			function->size = section.sh_size;
		return true;
	}
	return false;
}

const char *binary_section_name(const struct binary *binary, size_t section)
{
	GElf_Shdr header;
	const char *name = gelf_getshdr(elf_getscn(binary->elf, section), &header)
				   ? elf_strptr(binary->elf, binary->section_names, header.sh_name)
				   : NULL;

	return name ? name : "";
}

Elf_Data *binary_find_section(const struct binary *binary, const char *name)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
		if (!g_str_equal(binary_section_name(binary, elf_ndxscn(section)), name))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);
		return data && data->d_buf && data->d_size ? data : NULL;
	}
	return NULL;
}
