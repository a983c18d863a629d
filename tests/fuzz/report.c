/* Any report prints in every format. The checksums are mended first, or little would get past them.
 */
#include <fcntl.h>

#include "client/analysis/trace/kernel_ranking.h"
#include "client/base/notice.h"
#include "client/base/report_format.h"
#include "client/output/html/pages.h"
#include "client/output/overview/printout.h"
#include "client/output/profile/printout.h"
#include "client/output/timeline/timeline.h"
#include "client/output/trace/printout.h"
#include "tests/fuzz/target.h"

static void mend_checksums(uint8_t *bytes, size_t size)
{
	struct record_header header;

	for (size_t at = sizeof(struct report_header); at + sizeof(header) <= size;
	     at += sizeof(header) + header.body_bytes) {
		memcpy(&header, bytes + at, sizeof(header));
		if (header.body_bytes > size - at - sizeof(header))
			return;
		header.body_crc = crc32(0, bytes + at + sizeof(header), header.body_bytes);
		header.header_crc = record_header_crc(&header);
		memcpy(bytes + at, &header, sizeof(header));
	}
}

static void write_timeline(const struct report_source *source)
{
	char *words[] = { "acu", NULL };
	struct options options;
	struct streams streams;

	options_parse(&options, 1, words, NULL);
	streams_init(&streams, &options);
	streams.files[STREAM_TIMELINE].fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	timeline_write(&streams, source, 1, false);
	streams_finish(&streams, NULL);
	options_finish(&options);
}

static void read_as_trace(FILE *out, const struct report_source *source)
{
	struct kernel_ranking ranking;
	struct options options;

	options_parse(&options, 2, (char *[]){ "acu", "--top=2", NULL }, NULL);
	kernel_ranking_make(&ranking, source, &options, NULL);
	kernel_ranking_finish(&ranking);
	for (int format = 0; format < 3; format++) {
		options.csv = format == 1;
		options.json = options.raw = format == 2;
		for (options.page = PAGE_SUMMARY; options.page <= PAGE_TRACE; options.page++)
			trace_printout_run(out, &options, source, 1);
		overview_printout_run(out, &options, true, NULL, source, 1);
	}
	report_page_write(out, &options, true, NULL, source, 1, false);
	options_finish(&options);
}

/* Parsed options, as a live report's pages need their filters. */
static void read_as_profile(FILE *out, const struct report_source *source, unsigned grouping)
{
	const struct import_criteria all = { 0 };
	struct options options;

	options_parse(&options, 1, (char *[]){ "acu", NULL }, NULL);
	report_page_write(out, &options, false, &all, source, 1, false);
	options.grouping = grouping;
	for (int format = 0; format < 3; format++) {
		options.csv = format == 1;
		options.json = format == 2;
		overview_printout_run(out, &options, false, &all, source, 1);
	}
	options_finish(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct options formats[] = {
		{ .page = PAGE_DETAILS },
		{ .page = PAGE_DETAILS, .csv = true },
		{ .page = PAGE_RAW, .csv = true },
		{ .json = true },
		{ .page = PAGE_SERIES },
		{ .page = PAGE_SERIES, .csv = true },
		{ .page = PAGE_SOURCE },
		{ .page = PAGE_SOURCE, .csv = true },
		{ .page = PAGE_SOURCE, .json = true },
		{ .page = PAGE_DETAILS, .summary = SUMMARY_PER_KERNEL },
		{ .page = PAGE_DETAILS, .summary = SUMMARY_RANKS },
	};

	if (!size)
		return 0;

	uint8_t *bytes = g_memdup2(data, size);
	FILE *nowhere = fopen("/dev/null", "we");
	mend_checksums(bytes, size);
	notice_redirect(nowhere);

	const struct report_source source = { fmemopen(bytes, size, "r"), .name = "fuzzed" };
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		printout_run(nowhere, &formats[i], &(struct import_criteria){ 0 }, &source, 1);
	read_as_profile(nowhere, &source, size % 2);
	write_timeline(&source);
	if (report_kind_of(&source) == REPORT_KIND_TRACE)
		read_as_trace(nowhere, &source);
	notice_redirect(NULL);
	fclose(source.file);
	fclose(nowhere);
	g_free(bytes);
	return 0;
}
