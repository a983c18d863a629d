#include "client/report/code_store.h"

#include "client/report/record_file.h"
#include "proto/message.h"

#define HELD_MAX_BYTES (64UL << 20)
/* Nothing is freed within a launch, and a small record can name a large file. */
#define LAUNCH_MAX_BYTES (4 * HELD_MAX_BYTES)

/* Of a Code record, or of a SourceFile, which alone has `file` and `text`. */
struct entry {
	struct source_file file;
	off_t position;
	Acu__Record *code;
	struct source_text *text;
};

struct code_store {
	FILE *file;
	off_t start;
	bool is_indexed;
	/* Of struct entry, by code_key() and by id. */
	GHashTable *codes;
	GHashTable *files;
	size_t held_bytes;
};

static void release(void *key, void *value, void *unused)
{
	struct entry *entry = value;

	(void)key, (void)unused;
	g_clear_pointer(&entry->code, message_free);
	g_clear_pointer(&entry->text, source_text_destroy);
}

static void entry_destroy(void *entry)
{
	release(NULL, entry, NULL);
	g_free((char *)((struct entry *)entry)->file.path);
	g_free(entry);
}

struct code_store *code_store_create(FILE *file)
{
	struct code_store *store = g_new(struct code_store, 1);

	*store = (struct code_store){
		.file = file,
		.start = ftello(file),
		.codes = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, entry_destroy),
		.files = g_hash_table_new_full(NULL, NULL, NULL, entry_destroy),
	};
	return store;
}

void code_store_destroy(struct code_store *store)
{
	g_hash_table_unref(store->codes);
	g_hash_table_unref(store->files);
	g_free(store);
}

void code_store_trim(struct code_store *store)
{
	if (store->held_bytes <= HELD_MAX_BYTES)
		return;
	store->held_bytes = 0;
	g_hash_table_foreach(store->codes, release, NULL);
	g_hash_table_foreach(store->files, release, NULL);
}

static void index_record(struct code_store *store, const Acu__Record *record, off_t position)
{
	struct entry *entry = g_new0(struct entry, 1);

	entry->position = position;
	if (record->kind_case == ACU__RECORD__KIND_CODE) {
		gint64 key = code_key(record->code->binary, record->code->function);

		g_hash_table_replace(store->codes, g_memdup2(&key, sizeof(key)), entry);
	} else if (record->kind_case == ACU__RECORD__KIND_SOURCE_FILE) {
		entry->file = (struct source_file){ record->source_file->id,
						    g_strdup(record->source_file->path) };
		g_hash_table_replace(store->files, GUINT_TO_POINTER(entry->file.id), entry);
	} else {
		g_free(entry);
	}
}

static void index_once(struct code_store *store)
{
	struct record_reader reader = { .file = store->file };
	Acu__Record *record;

	if (store->is_indexed)
		return;
	store->is_indexed = true;

	off_t resumption = ftello(store->file);
	if (resumption < 0 || fseeko(store->file, store->start, SEEK_SET))
		return;
	while ((record = record_reader_next(&reader,
					    RECORD_KIND(CODE) | RECORD_KIND(SOURCE_FILE)))) {
		index_record(store, record, ftello(store->file) - (off_t)reader.record_bytes);
		message_free(record);
	}
	fseeko(store->file, resumption, SEEK_SET);
}

/* NULL if the file has changed since it was indexed. */
static Acu__Record *read_at(struct code_store *store, off_t position, Acu__Record__KindCase kind)
{
	struct record_reader reader = { .file = store->file };
	off_t resumption = ftello(store->file);
	Acu__Record *record = fseeko(store->file, position, SEEK_SET)
				      ? NULL
				      : record_reader_next(&reader, RECORD_KINDS_ALL);

	fseeko(store->file, resumption, SEEK_SET);
	store->held_bytes += reader.record_bytes;
	if (record && record->kind_case != kind)
		g_clear_pointer(&record, message_free);
	return record;
}

const Acu__Code *code_store_code(struct code_store *store, uint32_t binary, uint32_t function)
{
	index_once(store);

	struct entry *entry =
		g_hash_table_lookup(store->codes, &(gint64){ code_key(binary, function) });
	if (entry && !entry->code)
		entry->code = read_at(store, entry->position, ACU__RECORD__KIND_CODE);
	return entry && entry->code ? entry->code->code : NULL;
}

const struct source_file *code_store_file(struct code_store *store, uint32_t id)
{
	index_once(store);
	return id ? g_hash_table_lookup(store->files, GUINT_TO_POINTER(id)) : NULL;
}

static struct source_text *load_text(struct code_store *store, off_t position)
{
	if (store->held_bytes > LAUNCH_MAX_BYTES)
		return source_text_create_absent("the launch has too much code and source");

	Acu__Record *record = read_at(store, position, ACU__RECORD__KIND_SOURCE_FILE);
	struct source_text *text = record ? source_text_create(record->source_file)
					  : source_text_create_absent("the report has changed");

	store->held_bytes += text->size;
	message_free(record);
	return text;
}

const struct source_text *code_store_text(struct code_store *store, const struct source_file *file)
{
	struct entry *entry = (struct entry *)file;

	if (!entry->text)
		entry->text = load_text(store, entry->position);
	return entry->text;
}
