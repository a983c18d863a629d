#include "daemon/backends/cubin/line_table.h"

#define LINE_SECTION ".debug_line"
#define VERSION_MIN 2
#define VERSION_MAX 4
#define OPCODE_MAX 255

enum standard_opcode {
	LINE_EXTENDED,
	LINE_COPY,
	LINE_ADVANCE_PC,
	LINE_ADVANCE_LINE,
	LINE_SET_FILE,
	LINE_CONST_ADD_PC = 8,
	LINE_FIXED_ADVANCE_PC,
};

enum extended_opcode {
	LINE_END_SEQUENCE = 1,
	LINE_SET_ADDRESS,
	LINE_NVIDIA_INLINED_CALL = 0x90,
};

/* Reading past the end gives zeros. */
struct bytes {
	const uint8_t *at;
	const uint8_t *end;
	bool is_overrun;
};

struct target {
	size_t section;
	uint64_t address;
};

struct reader {
	const uint8_t *section_start;
	/* Of struct target, by the place in the section that is relocated. */
	GHashTable *targets;
	line_visitor *visit;
	void *data;

	/* Of the unit. */
	uint8_t address_step;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	struct bytes argument_counts;
	GArray *files;

	/* Of the sequence. */
	size_t section;
	struct line_row row;
	uint64_t file_number;
	GArray *rows;
};

static struct bytes take_bytes(struct bytes *from, uint64_t count)
{
	size_t size = MIN(count, (size_t)(from->end - from->at));

	from->is_overrun |= size < count;
	from->at += size;
	return (struct bytes){ from->at - size, from->at, size < count };
}

static uint64_t take_fixed(struct bytes *from, size_t size)
{
	struct bytes taken = take_bytes(from, size);
	uint64_t value = 0;

	while (taken.end > taken.at)
		value = value << 8 | *--taken.end;
	return value;
}

/* LEB128. A negative number is in two's complement. */
static uint64_t take_variable(struct bytes *from, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = take_fixed(from, 1);
		value |= shift < 64 ? (byte & 0x7F) << shift : 0;
		shift = MIN(shift + 7, 64);
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static const char *take_string(struct bytes *from)
{
	const char *text = (const char *)from->at;

	return take_bytes(from, strnlen(text, from->end - from->at) + 1).is_overrun ? "" : text;
}

static void read_targets(struct reader *reader, const struct binary *binary, const char *name)
{
	Elf_Data *table = binary_find_section(binary, name);
	struct binary_symbol symbol;
	GElf_Rela entry;
	GElf_Rel plain;

	for (int i = 0; table; i++) {
		if (gelf_getrel(table, i, &plain))
			entry = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
		else if (!gelf_getrela(table, i, &entry))
			return;
		if (!binary_symbol_at(binary, GELF_R_SYM(entry.r_info), &symbol))
			continue;

		const struct target target = { symbol.section, symbol.start + entry.r_addend };
		g_hash_table_insert(reader->targets, GSIZE_TO_POINTER(entry.r_offset),
				    g_memdup2(&target, sizeof(target)));
	}
}

static void read_files(struct reader *reader, struct bytes *header)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new();

	for (const char *name; *(name = take_string(header));)
		g_ptr_array_add(folders, (char *)name);
	g_array_set_size(reader->files, 0);
	for (const char *name; *(name = take_string(header));) {
		uint64_t folder = take_variable(header, false);
		bool is_in_folder = folder && folder <= folders->len && !g_path_is_absolute(name);
		struct line_file file = {
			.path = is_in_folder
					? g_build_filename(folders->pdata[folder - 1], name, NULL)
					: g_strdup(name)
		};

		/* The time of the last change, which copying a file does not keep. */
		take_variable(header, false);
		file.size = take_variable(header, false);
		g_array_append_val(reader->files, file);
	}
}

static bool read_header(struct reader *reader, struct bytes *unit)
{
	uint64_t version = take_fixed(unit, 2);
	struct bytes header = take_bytes(unit, take_fixed(unit, 4));

	if (version < VERSION_MIN || version > VERSION_MAX)
		return false;
	reader->address_step = take_fixed(&header, 1);
	/* Operations in an instruction, since version 4, and whether rows are statements. */
	take_bytes(&header, version < 4 ? 1 : 2);
	reader->line_base = (int8_t)take_fixed(&header, 1);
	reader->line_range = take_fixed(&header, 1);
	reader->opcode_base = take_fixed(&header, 1);
	if (!reader->line_range || !reader->opcode_base)
		return false;
	reader->argument_counts = take_bytes(&header, reader->opcode_base - 1);
	read_files(reader, &header);
	return !header.is_overrun;
}

static void begin_sequence(struct reader *reader)
{
	reader->section = SHN_UNDEF;
	reader->row = (struct line_row){ .line = 1 };
	reader->file_number = 1;
	g_array_set_size(reader->rows, 0);
}

static void add_row(struct reader *reader)
{
	struct line_row row = reader->row;

	if (reader->file_number && reader->file_number <= reader->files->len)
		row.file = &g_array_index(reader->files, struct line_file, reader->file_number - 1);
	if (row.caller > reader->rows->len)
		row.caller = 0;
	g_array_append_val(reader->rows, row);
}

static void end_sequence(struct reader *reader)
{
	g_array_append_vals(reader->rows, &(struct line_row){ .address = reader->row.address }, 1);
	reader->visit(&(struct line_sequence){ reader->section,
					       (struct line_row *)reader->rows->data,
					       reader->rows->len },
		      reader->data);
	begin_sequence(reader);
}

static void set_address(struct reader *reader, struct bytes *operand)
{
	const struct target *target = g_hash_table_lookup(
		reader->targets, GSIZE_TO_POINTER(operand->at - reader->section_start));

	/* The linker leaves a function that it has dropped without a relocation. */
	reader->section = target ? target->section : SHN_UNDEF;
	reader->row.address =
		(target ? target->address : 0) + take_fixed(operand, sizeof(uint64_t));
}

static void run_extended(struct reader *reader, struct bytes *program)
{
	struct bytes operation = take_bytes(program, take_variable(program, false));
	uint64_t opcode = take_fixed(&operation, 1);

	if (opcode == LINE_END_SEQUENCE)
		end_sequence(reader);
	else if (opcode == LINE_SET_ADDRESS)
		set_address(reader, &operation);
	else if (opcode == LINE_NVIDIA_INLINED_CALL)
		reader->row.caller = take_variable(&operation, false);
}

static void advance(struct reader *reader, uint64_t steps)
{
	reader->row.address += steps * reader->address_step;
}

static void run_operation(struct reader *reader, struct bytes *program)
{
	unsigned opcode = take_fixed(program, 1);

	if (opcode >= reader->opcode_base) {
		opcode -= reader->opcode_base;
		advance(reader, opcode / reader->line_range);
		reader->row.line += reader->line_base + opcode % reader->line_range;
		add_row(reader);
		return;
	}
	switch (opcode) {
	case LINE_EXTENDED:
		run_extended(reader, program);
		break;
	case LINE_COPY:
		add_row(reader);
		break;
	case LINE_ADVANCE_PC:
		advance(reader, take_variable(program, false));
		break;
	case LINE_ADVANCE_LINE:
		reader->row.line += take_variable(program, true);
		break;
	case LINE_SET_FILE:
		reader->file_number = take_variable(program, false);
		break;
	case LINE_CONST_ADD_PC:
		advance(reader, (OPCODE_MAX - reader->opcode_base) / reader->line_range);
		break;
	case LINE_FIXED_ADVANCE_PC:
		reader->row.address += take_fixed(program, 2);
		break;
	default:
		for (unsigned i = 0; i < reader->argument_counts.at[opcode - 1]; i++)
			take_variable(program, false);
	}
}

static bool read_units(struct reader *reader, struct bytes all)
{
	while (all.at < all.end) {
		struct bytes unit = take_bytes(&all, take_fixed(&all, 4));

		/* Padding between the units of linked files. */
		if (unit.at == unit.end)
			continue;
		if (!read_header(reader, &unit))
			return false;
		begin_sequence(reader);
		while (unit.at < unit.end)
			run_operation(reader, &unit);
		if (unit.is_overrun)
			return false;
	}
	return true;
}

static void line_file_clear(void *file)
{
	g_free(((struct line_file *)file)->path);
}

bool line_table_read(const struct binary *binary, line_visitor *visit, void *data)
{
	Elf_Data *section = binary_find_section(binary, LINE_SECTION);

	if (!section)
		return true;

	g_autoptr(GHashTable) targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GArray) files = g_array_new(false, false, sizeof(struct line_file));
	g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct line_row));
	const uint8_t *start = section->d_buf;
	struct reader reader = { start, targets, visit, data, .files = files, .rows = rows };

	g_array_set_clear_func(files, line_file_clear);
	read_targets(&reader, binary, ".rel" LINE_SECTION);
	read_targets(&reader, binary, ".rela" LINE_SECTION);
	return read_units(&reader, (struct bytes){ start, start + section->d_size, false });
}
