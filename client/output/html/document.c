#include "client/output/html/document.h"

#include <inttypes.h>
#include <zlib.h>

#include "client/base/notice.h"

#define STYLE_MARK "<!-- style -->"
#define SCRIPT_MARK "<!-- records and script -->"

/* The build makes these from the files in this folder. */
extern const char html_template[], html_style[], html_script[];

static char *digest_of(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

static void open_record(struct document *document)
{
	g_string_truncate(document->record.text, 0);
	document->record.is_first = true;
	json_open(&document->record, NULL, "{");
}

void document_begin(struct document *document, FILE *out)
{
	const char *style_mark = strstr(html_template, STYLE_MARK);
	const char *middle = style_mark + strlen(STYLE_MARK);
	g_autofree char *script = digest_of(html_script), *style = digest_of(html_style);

	*document = (struct document){ out, .record.text = g_string_new(NULL) };
	open_record(document);
	fwrite(html_template, 1, style_mark - html_template, out);
	/* The browser itself then refuses any request, and any script but ours. */
	fprintf(out,
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"img-src data:; script-src 'sha256-%s'; style-src "
		"'sha256-%s'\">\n<style>%s</style>",
		script, style, html_style);
	fwrite(middle, 1, strstr(middle, SCRIPT_MARK) - middle, out);
}

bool document_admits(struct document *document)
{
	bool has_room = document->kernel_count < DOCUMENT_MAX_KERNELS &&
			document->size >> 20 < DOCUMENT_MAX_MIB;

	document->kernel_count += has_room;
	document->left_out_count += !has_room;
	return has_room;
}

void document_store(struct document *document, const char *kind, uint64_t number)
{
	const GString *text = document->record.text;

	json_close(&document->record, "}");

	uLongf size = compressBound(text->len);
	Bytef *packed = g_malloc(size);
	if (compress(packed, &size, (const Bytef *)text->str, text->len) != Z_OK)
		g_error("out of memory");

	g_autofree char *encoded = g_base64_encode(packed, size);
	g_free(packed);
	fprintf(document->out, "<script type=\"text/plain\" id=\"%s-%" PRIu64 "\">%s</script>\n",
		kind, number, encoded);
	document->size += strlen(encoded);
	open_record(document);
}

void document_end(struct document *document)
{
	if (document->left_out_count)
		notice(NOTICE_WARNING,
		       "The HTML page leaves out the last %" PRIu64
		       " kernels, as it holds at most %d, in %d MiB. A filter can choose others.",
		       document->left_out_count, DOCUMENT_MAX_KERNELS, DOCUMENT_MAX_MIB);
	json_count(&document->record, "left_out", document->left_out_count);
	document_store(document, "index", 0);
	fprintf(document->out, "<script>%s</script>%s", html_script,
		strstr(html_template, SCRIPT_MARK) + strlen(SCRIPT_MARK));
	g_string_free(document->record.text, true);
}
