#include "proto/filter/caller_match.h"

#include <string.h>

static bool any_matches(char *const *names, size_t count, const char *wanted,
			const struct pattern *pattern)
{
	for (size_t i = 0; i < count; i++) {
		const char *scope = strstr(names[i], "::");

		if (pattern ? pattern_match(pattern, names[i]) == PATTERN_MATCHES
			    : !strcmp(names[i], wanted) ||
				      (scope && !strcmp(scope + strlen("::"), wanted)))
			return true;
	}
	return false;
}

bool caller_match_operator(const Acu__Caller *caller, const char *wanted,
			   const struct pattern *pattern)
{
	return any_matches(caller->operators, caller->n_operators, wanted, pattern) ||
	       any_matches(caller->forward_operators, caller->n_forward_operators, wanted, pattern);
}

bool caller_match_module(const Acu__Caller *caller, const char *wanted,
			 const struct pattern *pattern)
{
	const char *path = caller->module;
	size_t length = strlen(wanted);

	if (pattern)
		return *path && pattern_match(pattern, path) == PATTERN_MATCHES;
	for (const char *at = path; *at && (at = strstr(at, wanted)); at++)
		if ((at == path || at[-1] == '.') && (!at[length] || at[length] == '.'))
			return true;
	return false;
}
