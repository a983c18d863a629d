#include "client/timeline/event_writer.h"

#include "proto/support/clock.h"
#include "proto/support/printable.h"

#define FLUSH_BYTES (64 << 10)
#define DIGITS_MAX 20

void event_writer_init(struct event_writer *writer, FILE *out, uint64_t origin_ns)
{
	*writer = (struct event_writer){ out, g_string_new(NULL), .origin_ns = origin_ns };
}

static void flush(struct event_writer *writer)
{
	fwrite(writer->text->str, 1, writer->text->len, writer->out);
	g_string_truncate(writer->text, 0);
}

void event_writer_finish(struct event_writer *writer)
{
	flush(writer);
	g_string_free(writer->text, true);
}

/* printf() would take most of the time of an export. */
static void put_digits(GString *text, uint64_t number, int fewest)
{
	char digits[DIGITS_MAX], *end = digits + sizeof(digits), *first = end;

	for (; number || end - first < fewest; number /= 10)
		*--first = (char)('0' + number % 10);
	g_string_append_len(text, first, end - first);
}

static void put_key(GString *text, const char *key)
{
	if (text->str[text->len - 1] != '{')
		g_string_append_c(text, ',');
	g_string_append_c(text, '"');
	g_string_append(text, key);
	g_string_append_c(text, '"');
	g_string_append_c(text, ':');
}

void event_literal(struct event_writer *writer, const char *key, const char *literal)
{
	put_key(writer->text, key);
	g_string_append(writer->text, literal);
}

void event_count(struct event_writer *writer, const char *key, uint64_t count)
{
	put_key(writer->text, key);
	put_digits(writer->text, count, 1);
}

void event_microseconds(struct event_writer *writer, const char *key, uint64_t ns)
{
	event_count(writer, key, ns / NS_PER_US);
	g_string_append_c(writer->text, '.');
	put_digits(writer->text, ns % NS_PER_US, 3);
	/* Perfetto rounds down, and 2.026 * 1000 < 2026. Slices that touch would then cross. */
	if ((double)ns / NS_PER_US * NS_PER_US < (double)ns)
		g_string_append_c(writer->text, '1');
}

static bool stands_for_itself(char character)
{
	return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

/* A viewer shows what a string means, so control characters are spelled and not only escaped. */
static void put_unusual(GString *out, const char *text)
{
	g_autofree char *start = g_strndup(text, EVENT_NAME_MAX_BYTES);
	g_autoptr(GString) spelled = g_string_new(NULL);

	printable_append(spelled, start);
	if (text[strlen(start)])
		g_string_append(spelled, "...");
	printable_append_json(out, spelled->str);
}

void event_text(struct event_writer *writer, const char *key, const char *text)
{
	gssize size = 0;

	while (size < EVENT_NAME_MAX_BYTES && stands_for_itself(text[size]))
		size++;
	put_key(writer->text, key);
	if (text[size]) {
		put_unusual(writer->text, text);
		return;
	}
	g_string_append_c(writer->text, '"');
	g_string_append_len(writer->text, text, size);
	g_string_append_c(writer->text, '"');
}

void event_begin(struct event_writer *writer, char phase, const char *category, const char *name,
		 struct place place, uint64_t time_ns)
{
	g_string_append(writer->text, writer->event_count++ ? ",\n{" : "\n{");
	event_text(writer, "ph", (char[]){ phase, '\0' });
	event_text(writer, "cat", category);
	event_text(writer, "name", name);
	event_count(writer, "pid", place.pid);
	event_count(writer, "tid", place.tid);
	event_microseconds(writer, "ts", time_ns - writer->origin_ns);
}

void event_begin_args(struct event_writer *writer)
{
	event_literal(writer, "args", "{");
	writer->is_in_args = true;
}

void event_end(struct event_writer *writer)
{
	g_string_append(writer->text, writer->is_in_args ? "}}" : "}");
	writer->is_in_args = false;
	if (writer->text->len >= FLUSH_BYTES)
		flush(writer);
}

static void describe(struct event_writer *writer, struct place place, const char *name,
		     uint64_t order)
{
	bool is_thread = place.tid != place.pid;

	event_begin(writer, 'M', "__metadata", is_thread ? "thread_name" : "process_name", place,
		    writer->origin_ns);
	event_begin_args(writer);
	event_text(writer, "name", name);
	event_end(writer);
	event_begin(writer, 'M', "__metadata",
		    is_thread ? "thread_sort_index" : "process_sort_index", place,
		    writer->origin_ns);
	event_begin_args(writer);
	event_count(writer, "sort_index", order);
	event_end(writer);
}

uint32_t event_add_process(struct event_writer *writer, const char *name)
{
	uint32_t pid = ++writer->last_number;

	describe(writer, (struct place){ pid, pid }, name, pid);
	return pid;
}

struct place event_add_thread(struct event_writer *writer, uint32_t pid, const char *name,
			      uint64_t order)
{
	struct place place = { pid, ++writer->last_number };

	describe(writer, place, name, order);
	return place;
}
