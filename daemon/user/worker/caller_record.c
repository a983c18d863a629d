#include "daemon/user/worker/caller_record.h"

#include "daemon/base/demangle.h"
#include "daemon/user/passes/runs.h"

static char *keep(GPtrArray *owned, void *block)
{
	g_ptr_array_add(owned, block);
	return block;
}

static char *as_text(GPtrArray *owned, const char *bytes)
{
	return keep(owned, g_utf8_make_valid(bytes, -1));
}

static char **as_texts(GPtrArray *owned, char *const *names, size_t count)
{
	char **texts = g_new(char *, count);

	for (size_t i = 0; i < count; i++)
		texts[i] = as_text(owned, names[i]);
	keep(owned, texts);
	return texts;
}

void caller_record(const struct intake *intake, const Acu__Caller *given)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	struct session *session = intake->session;
	Acu__Caller caller = *given;

	/* Under application replay, launches keep the callers of the first run. */
	if (session->runs && runs_current(session->runs))
		return;
	caller.process = intake->process;
	caller.operators = as_texts(owned, given->operators, given->n_operators);
	caller.forward_operators =
		as_texts(owned, given->forward_operators, given->n_forward_operators);
	caller.shapes = as_text(owned, given->shapes);
	caller.forward_shapes = as_text(owned, given->forward_shapes);
	caller.module = as_text(owned, given->module);
	caller.file = as_text(owned, given->file);
	caller.function = as_text(owned, given->function);
	if (caller.is_native)
		caller.function = keep(owned, demangle_function(caller.function));
	RECORD(session, CALLER, caller, &caller);
}
