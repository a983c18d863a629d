#include "agent/cuda/program/cubin.h"

#include <elf.h>
#include <string.h>

#include "agent/cuda/program/polling.h"
#include "proto/support/hash.h"

#define SYMBOL_IS_KERNEL 0x10
/* From this version of the file's ABI on, the architecture is the second byte of its flags. */
#define ABI_WITH_MOVED_ARCHITECTURE 8
#define GLOBAL_SECTION_PREFIX ".nv.global"
#define CALL_GRAPH_SECTION ".nv.callgraph"
/* Entries after this marker are direct calls. Other markers start lists about function pointers. */
#define DIRECT_CALLS_MARKER (-1)
/* Followed by a kernel's name. It lists attributes, of which those of one format have a value. */
#define ATTRIBUTES_SECTION_PREFIX ".nv.info."
#define FORMAT_WITH_VALUE 4
#define ATTRIBUTE_BLOCK 0x10
#define ATTRIBUTE_CLUSTER 0x3d
#define ATTRIBUTE_COUNTS_CLUSTERS 0x5b

struct elf {
	const char *bytes;
	size_t size;
	Elf64_Ehdr header;
	size_t section_count;
	Elf64_Shdr section_names;
	Elf64_Shdr symbols;
	Elf64_Shdr symbol_names;
	/* The symbols' sections, in a file with more than they can number. */
	Elf64_Shdr large_indexes;
	Elf64_Shdr call_graph;
};

struct call {
	int32_t caller;
	int32_t callee;
};

static bool is_inside(const struct elf *elf, size_t offset, size_t size)
{
	return offset <= elf->size && size <= elf->size - offset;
}

/* Copies, because nothing promises that the file is aligned. */
static bool read_item(const struct elf *elf, size_t table, size_t index, void *item, size_t size)
{
	if (!is_inside(elf, table, 0) || index >= (elf->size - table) / size)
		return false;
	memcpy(item, elf->bytes + table + index * size, size);
	return true;
}

static bool read_section(const struct elf *elf, size_t index, Elf64_Shdr *section)
{
	return read_item(elf, elf->header.e_shoff, index, section, sizeof(*section));
}

static bool read_symbol(const struct elf *elf, size_t index, Elf64_Sym *symbol)
{
	return read_item(elf, elf->symbols.sh_offset, index, symbol, sizeof(*symbol));
}

static const char *string_at(const struct elf *elf, const Elf64_Shdr *table, size_t offset)
{
	if (!is_inside(elf, table->sh_offset, table->sh_size) || offset >= table->sh_size)
		return "";

	const char *text = elf->bytes + table->sh_offset + offset;
	return memchr(text, 0, table->sh_size - offset) ? text : "";
}

static bool find_sections(struct elf *elf)
{
	const Elf64_Ehdr *header = &elf->header;
	Elf64_Shdr section;

	if (!read_item(elf, 0, 0, &elf->header, sizeof(elf->header)) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
	    !read_section(elf, 0, &section))
		return false;

	/* Numbers too large for the header are kept in section 0. */
	elf->section_count = header->e_shnum ? header->e_shnum : section.sh_size;
	if (!read_section(elf,
			  header->e_shstrndx == SHN_XINDEX ? section.sh_link : header->e_shstrndx,
			  &elf->section_names))
		return false;
	for (size_t i = 0; i < elf->section_count; i++) {
		if (!read_section(elf, i, &section))
			return false;
		if (section.sh_type == SHT_SYMTAB && !elf->symbols.sh_size)
			elf->symbols = section;
		if (section.sh_type == SHT_SYMTAB_SHNDX)
			elf->large_indexes = section;
		if (!strcmp(string_at(elf, &elf->section_names, section.sh_name),
			    CALL_GRAPH_SECTION))
			elf->call_graph = section;
	}
	return elf->symbols.sh_size &&
	       is_inside(elf, elf->symbols.sh_offset, elf->symbols.sh_size) &&
	       read_section(elf, elf->symbols.sh_link, &elf->symbol_names);
}

static unsigned classify_import(const char *name)
{
	/* A failed assertion ends the context, so there is nothing left to replay. */
	if (!strcmp(name, "__assertfail"))
		return 0;
	/* On sm_120 the driver supplies the bulk copies that other chips have as instructions. */
	if (strstr(name, "__cuda_syscall_cp_") == name && strstr(name, "_async_bulk"))
		return 0;
	if (!strcmp(name, "vprintf"))
		return CUBIN_CALLS_PRINTF;
	if (!strcmp(name, "malloc") || !strcmp(name, "free") || strstr(name, "_malloc"))
		return CUBIN_CALLS_MALLOC;
	return CUBIN_CALLS_DRIVER;
}

/* Returns false if the graph cannot be trusted to show every call. */
static bool spread_to_callers(const struct elf *elf, unsigned *traits, size_t symbol_count)
{
	size_t count = elf->call_graph.sh_size / sizeof(struct call);

	for (bool spreading = true; spreading;) {
		int32_t marker = 0;
		struct call call;

		spreading = false;
		for (size_t i = 0; i < count; i++) {
			if (!read_item(elf, elf->call_graph.sh_offset, i, &call, sizeof(call)))
				return false;
			if (!call.caller && call.callee < 0) {
				marker = call.callee;
				continue;
			}
			if (marker != DIRECT_CALLS_MARKER ||
			    (uint32_t)call.caller >= symbol_count ||
			    (uint32_t)call.callee >= symbol_count)
				return false;
			spreading |= (traits[call.callee] & ~traits[call.caller]) != 0;
			traits[call.caller] |= traits[call.callee];
		}
	}
	return count > 0;
}

static bool is_global(const struct elf *elf, const Elf64_Sym *symbol)
{
	Elf64_Shdr section;

	if (!symbol->st_size || ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
		return false;
	/* Asking the driver for a name that is no global costs nothing but the question. */
	if (symbol->st_shndx == SHN_XINDEX)
		return true;
	return symbol->st_shndx < elf->section_count &&
	       read_section(elf, symbol->st_shndx, &section) &&
	       !strncmp(string_at(elf, &elf->section_names, section.sh_name), GLOBAL_SECTION_PREFIX,
			strlen(GLOBAL_SECTION_PREFIX));
}

static bool add_global(struct cubin *cubin, const char *name)
{
	char *copy = strdup(name);

	if (copy && vector_push(&cubin->globals, copy))
		return true;
	free(copy);
	return false;
}

/* `index` is the symbol's own. */
static bool read_section_of(const struct elf *elf, size_t index, const Elf64_Sym *symbol,
			    Elf64_Shdr *section)
{
	Elf64_Word number = symbol->st_shndx;

	return (number != SHN_XINDEX ||
		(elf->large_indexes.sh_size &&
		 read_item(elf, elf->large_indexes.sh_offset, index, &number, sizeof(number)))) &&
	       read_section(elf, number, section);
}

static unsigned classify_function(const struct elf *elf, size_t index, const Elf64_Sym *symbol)
{
	bool is_moved = elf->header.e_ident[EI_ABIVERSION] >= ABI_WITH_MOVED_ARCHITECTURE;
	bool is_kernel = symbol->st_other & SYMBOL_IS_KERNEL;
	Elf64_Shdr section;

	if (symbol->st_shndx == SHN_UNDEF)
		return classify_import(string_at(elf, &elf->symbol_names, symbol->st_name));
	if (!read_section_of(elf, index, symbol, &section) ||
	    !is_inside(elf, section.sh_offset, section.sh_size))
		return CUBIN_POLLS;
	/* It is read along with the kernel that begins its section. */
	if (!is_kernel && symbol->st_value > section.sh_addr)
		return 0;

	const struct machine_code code = { elf->bytes + section.sh_offset, section.sh_size,
					   (uint8_t)(elf->header.e_flags >> 8 * is_moved) };
	const struct polling polling = polling_scan(code, is_kernel);
	return (polling.is_possible ? CUBIN_POLLS : 0) | (polling.has_loop ? CUBIN_LOOPS : 0);
}

static bool read_symbols(struct cubin *cubin, const struct elf *elf, unsigned *traits, size_t count)
{
	unsigned of_callees = 0, of_all = 0;
	Elf64_Sym symbol;

	for (size_t i = 0; i < count && read_symbol(elf, i, &symbol); i++) {
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
			traits[i] = classify_function(elf, i, &symbol);
		if (symbol.st_shndx == SHN_UNDEF || !(symbol.st_other & SYMBOL_IS_KERNEL))
			of_callees |= traits[i];
		of_all |= traits[i];
	}

	bool is_exact = !of_callees || spread_to_callers(elf, traits, count);
	for (size_t i = 0; i < count && read_symbol(elf, i, &symbol); i++) {
		const char *name = string_at(elf, &elf->symbol_names, symbol.st_name);

		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    symbol.st_other & SYMBOL_IS_KERNEL) {
			struct cubin_kernel kernel = { cubin_hash_name(name),
						       traits[i] | (is_exact ? 0 : of_callees) };

			/* It may launch any of the others. */
			if (kernel.traits & CUBIN_CALLS_DRIVER)
				kernel.traits |= of_all & CUBIN_POLLS;
			if (!vector_push(&cubin->kernels, kernel))
				return false;
		} else if (is_global(elf, &symbol) && !add_global(cubin, name)) {
			return false;
		}
	}
	return true;
}

static bool read_shape(const struct elf *elf, const Elf64_Shdr *section, struct cubin_shape *shape)
{
	size_t at = section->sh_offset, end = at + section->sh_size;
	bool counts_clusters = false;
	struct {
		uint8_t format, kind;
		uint16_t size;
	} attribute;

	while (at < end && read_item(elf, at, 0, &attribute, sizeof(attribute))) {
		at += sizeof(attribute);
		counts_clusters |= attribute.kind == ATTRIBUTE_COUNTS_CLUSTERS;
		if (attribute.kind == ATTRIBUTE_BLOCK || attribute.kind == ATTRIBUTE_CLUSTER)
			read_item(elf, at, 0,
				  attribute.kind == ATTRIBUTE_BLOCK ? shape->block : shape->cluster,
				  sizeof(shape->block));
		if (attribute.format == FORMAT_WITH_VALUE)
			at += attribute.size;
	}
	return counts_clusters && *shape->block;
}

static bool read_shapes(struct cubin *cubin, const struct elf *elf)
{
	const size_t prefix_length = strlen(ATTRIBUTES_SECTION_PREFIX);
	Elf64_Shdr section;

	for (size_t i = 0; i < elf->section_count && read_section(elf, i, &section); i++) {
		const char *name = string_at(elf, &elf->section_names, section.sh_name);
		struct cubin_shape shape = { .cluster = { 1, 1, 1 } };

		if (strncmp(name, ATTRIBUTES_SECTION_PREFIX, prefix_length) != 0 ||
		    !read_shape(elf, &section, &shape))
			continue;
		shape.name_hash = cubin_hash_name(name + prefix_length);
		if (!vector_push(&cubin->shapes, shape))
			return false;
	}
	return true;
}

bool cubin_parse(struct cubin *cubin, const void *bytes, size_t size)
{
	struct elf elf = { .bytes = bytes, .size = size };

	*cubin = (struct cubin){ 0 };
	if (!bytes || !find_sections(&elf))
		return false;

	size_t count = elf.symbols.sh_size / sizeof(Elf64_Sym);
	unsigned *traits = calloc(count + 1, sizeof(*traits));
	bool parsed =
		traits && read_symbols(cubin, &elf, traits, count) && read_shapes(cubin, &elf);
	free(traits);
	if (!parsed)
		cubin_finish(cubin);
	return parsed;
}

void cubin_finish(struct cubin *cubin)
{
	for (size_t i = 0; i < cubin->globals.count; i++)
		free(cubin->globals.items[i]);
	free(cubin->globals.items);
	free(cubin->kernels.items);
	free(cubin->shapes.items);
	*cubin = (struct cubin){ 0 };
}

/* Names that collide share their hazards, which errs on the safe side. */
size_t cubin_hash_name(const char *name)
{
	return hash_text(HASH_START, name);
}
