#include "proto/filter/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdio.h>
#include <string.h>

#define MATCH_HEAP_KIB (16 << 10)
#define CAUSE_BYTES 128

struct pattern {
	pcre2_code *code;
	pcre2_match_context *limits;
};

struct pattern *pattern_compile(const char *expression, bool whole, char error[PATTERN_ERROR_BYTES])
{
	PCRE2_UCHAR cause[CAUSE_BYTES] = "there is not enough memory";
	PCRE2_SIZE offset = 0;
	int number = 0;

	if (strlen(expression) > PATTERN_MAX_BYTES) {
		snprintf(error, PATTERN_ERROR_BYTES, "it is longer than %d bytes",
			 PATTERN_MAX_BYTES);
		return NULL;
	}

	struct pattern *pattern = calloc(1, sizeof(*pattern));
	if (pattern && (pattern->limits = pcre2_match_context_create(NULL))) {
		pcre2_set_match_limit(pattern->limits, PATTERN_MATCH_LIMIT);
		pcre2_set_heap_limit(pattern->limits, MATCH_HEAP_KIB);
		pattern->code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED,
					      whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0,
					      &number, &offset, NULL);
		if (pattern->code)
			return pattern;
		pcre2_get_error_message(number, cause, sizeof(cause));
	}
	snprintf(error, PATTERN_ERROR_BYTES, "position %zu: %s", offset + 1, (char *)cause);
	pattern_destroy(pattern);
	return NULL;
}

void pattern_destroy(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_code_free(pattern->code);
	pcre2_match_context_free(pattern->limits);
	free(pattern);
}

enum pattern_result pattern_match(const struct pattern *pattern, const char *text)
{
	pcre2_match_data *data = pcre2_match_data_create(1, NULL);
	int result = pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, data,
				 pattern->limits);

	pcre2_match_data_free(data);
	if (result >= 0)
		return PATTERN_MATCHES;
	return result == PCRE2_ERROR_NOMATCH ? PATTERN_DIFFERS : PATTERN_TOO_COSTLY;
}

const char *pattern_expression_of(const char *text)
{
	return strncmp(text, PATTERN_PREFIX, strlen(PATTERN_PREFIX))
		       ? NULL
		       : text + strlen(PATTERN_PREFIX);
}
