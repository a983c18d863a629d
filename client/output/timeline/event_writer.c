#include "client/output/timeline/event_writer.h"

#include "client/format/format.h"
#include "proto/support/clock.h"
#include "proto/text/printable.h"

#define FLUSH_BYTES (64 << 10)

void event_microseconds(struct event_writer *writer, const char *key, uint64_t ns)
{
	json_count(&writer->json, key, ns / NS_PER_US);
	g_string_append_c(writer->json.text, '.');
	format_append_count(writer->json.text, ns % NS_PER_US, 3);
	/* Perfetto rounds down, and 2.026 * 1000 < 2026. Slices that touch would then cross. */
	if ((double)ns / NS_PER_US * NS_PER_US < (double)ns)
		g_string_append_c(writer->json.text, '1');
}

/* A viewer shows what a string means, so control characters are spelled and not only escaped. */
void event_text(struct event_writer *writer, const char *key, const char *text)
{
	if (json_is_plain(text, EVENT_NAME_MAX_BYTES)) {
		json_string(&writer->json, key, text);
		return;
	}

	g_autofree char *start = g_strndup(text, EVENT_NAME_MAX_BYTES);
	g_autoptr(GString) spelled = g_string_new(NULL);
	printable_append(spelled, start);
	json_string(&writer->json, key,
		    g_string_append(spelled, text[strlen(start)] ? "..." : "")->str);
}

void event_begin(struct event_writer *writer, char phase, const char *category, const char *name,
		 struct place place, uint64_t time_ns)
{
	json_open(&writer->json, NULL, "\n{");
	json_string(&writer->json, "ph", (char[]){ phase, '\0' });
	json_string(&writer->json, "cat", category);
	event_text(writer, "name", name);
	json_count(&writer->json, "pid", place.pid);
	json_count(&writer->json, "tid", place.tid);
	event_microseconds(writer, "ts", time_ns - writer->origin_ns);
}

void event_begin_args(struct event_writer *writer)
{
	json_open(&writer->json, "args", "{");
	writer->is_in_args = true;
}

void event_end(struct event_writer *writer)
{
	json_close(&writer->json, writer->is_in_args ? "}}" : "}");
	writer->is_in_args = false;
	if (writer->json.text->len >= FLUSH_BYTES)
		json_drain(&writer->json, writer->out);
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
	json_count(&writer->json, "sort_index", order);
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
