/* Users' regular expressions (PCRE2), with a bound on what one match may cost. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PATTERN_PREFIX "regex:"
#define PATTERN_MAX_BYTES 4096
#define PATTERN_MATCH_LIMIT 1000000
#define PATTERN_ERROR_BYTES 192

enum pattern_result {
	PATTERN_DIFFERS,
	PATTERN_MATCHES,
	PATTERN_TOO_COSTLY,
};

struct pattern;

/* Matches anywhere in a text, or only the `whole` of it. An error gives position and cause. */
struct pattern *pattern_compile(const char *expression, bool whole,
				char error[PATTERN_ERROR_BYTES]);
void pattern_destroy(struct pattern *pattern);

/* Safe from several threads at once. */
enum pattern_result pattern_match(const struct pattern *pattern, const char *text);

/* What follows PATTERN_PREFIX, or NULL for a plain name. */
const char *pattern_expression_of(const char *text);
