#include "client/report/caller.h"

#include <glib.h>

#define OWN_NAMESPACE "aten::"

static const char *last_of(char *const *names, size_t count)
{
	return count ? names[count - 1] : NULL;
}

static const char *file_of(const Acu__Caller *caller, bool has_path)
{
	const char *slash = strrchr(caller->file, '/');

	return slash && !has_path ? slash + 1 : caller->file;
}

static char *take_text(GString *text)
{
	return g_string_free(text, !text->len);
}

char *caller_operator(const Acu__Caller *caller)
{
	if (!caller || !caller->n_operators)
		return NULL;

	const char *own = last_of(caller->operators, caller->n_operators);
	const char *forward = last_of(caller->forward_operators, caller->n_forward_operators);
	return forward ? g_strdup_printf("%s (backward of %s)", own, forward) : g_strdup(own);
}

char *caller_line(const Acu__Caller *caller, bool has_path)
{
	if (!caller || !*caller->file)
		return NULL;

	const char *file = file_of(caller, has_path);
	if (!caller->is_native)
		return g_strdup_printf("%s:%u (%s)", file, caller->line, caller->function);
	return *caller->function ? g_strdup_printf("%s (%s)", caller->function, file)
				 : g_strdup(file);
}

char *caller_brief(const Acu__Caller *caller, bool has_operator, bool has_line)
{
	if (!caller)
		return NULL;

	const char *name = last_of(caller->operators, caller->n_operators);
	GString *text = g_string_new(NULL);
	if (has_operator && name)
		g_string_append(text, name + g_str_has_prefix(name, OWN_NAMESPACE) *
						      strlen(OWN_NAMESPACE));
	if (!has_line || !*caller->file)
		return take_text(text);
	g_string_append(text, text->len ? " " : "");
	if (!caller->is_native)
		g_string_append_printf(text, "%s:%u", file_of(caller, false), caller->line);
	else
		g_string_append(text,
				*caller->function ? caller->function : file_of(caller, false));
	return take_text(text);
}

static void append_part(GString *text, const char *lead, const char *content)
{
	if (content && *content)
		g_string_append_printf(text, "%s%s%s", text->len ? ", " : "", text->len ? lead : "",
				       content);
}

static void append_operators(GString *text, const char *lead, char *const *names, size_t count,
			     const char *shapes)
{
	for (size_t i = 0; i < count; i++)
		if (i)
			g_string_append_printf(text, " > %s", names[i]);
		else
			append_part(text, lead, names[i]);
	if (count && *shapes)
		g_string_append_printf(text, "(%s)", shapes);
}

char *caller_describe(const Acu__Caller *caller)
{
	if (!caller)
		return NULL;

	g_autofree char *line = caller_line(caller, true);
	GString *text = g_string_new(NULL);
	append_operators(text, "", caller->operators, caller->n_operators, caller->shapes);
	append_operators(text, "backward of ", caller->forward_operators,
			 caller->n_forward_operators, caller->forward_shapes);
	append_part(text, "in ", caller->module);
	append_part(text, "at ", line);
	return take_text(text);
}
