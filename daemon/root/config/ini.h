/* The syntax of acud.conf. GKeyFile would do, but it names no line and lets a repeated key win. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct ini_handlers {
	/* The heading comes with its brackets. */
	bool (*on_heading)(void *owner, const char *heading, unsigned line, GError **error);
	bool (*on_setting)(void *owner, const char *key, const char *value, unsigned line,
			   GError **error);
};

/* A value with an open bracket goes on in the next line. Errors start with "NAME:LINE: ". */
bool ini_parse(const char *name, const char *text, const struct ini_handlers *handlers, void *owner,
	       GError **error);
