#include "daemon/user/queries/diagnosis.h"

#include "config.h"
#include "daemon/backends/backend.h"
#include "proto/message.h"
#include "proto/support/layout.h"

static Acu__BackendProbe *probe(const struct backend *backend)
{
	Acu__BackendProbe result = ACU__BACKEND_PROBE__INIT;
	g_autoptr(GError) why = NULL;
	struct backend_setup setup;

	backend_setup_init(&setup);
	result.is_broken = backend->probe(&setup, &why) == BACKEND_BROKEN;
	result.name = (char *)backend->name;
	result.why_unusable = why ? why->message : NULL;
	result.driver_library = setup.driver_library;
	result.tools_library = setup.tools_library;

	Acu__BackendProbe *copy = message_copy(&result.base);
	backend_setup_finish(&setup);
	return copy;
}

Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights)
{
	g_autoptr(GPtrArray) probes = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GHashTable) served_runtimes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__Diagnosis diagnosis = ACU__DIAGNOSIS__INIT;

	for (const struct backend *const *backend = backends; *backend; backend++) {
		if (g_hash_table_contains(served_runtimes, (*backend)->runtime))
			continue;

		Acu__BackendProbe *result = probe(*backend);
		if (!*result->why_unusable)
			g_hash_table_add(served_runtimes, (char *)(*backend)->runtime);
		g_ptr_array_add(probes, result);
	}
	diagnosis.version = ACU_VERSION;
	diagnosis.rights = (Acu__Rights *)rights;
	diagnosis.agent_library = agent;
	diagnosis.n_backends = probes->len;
	diagnosis.backends = (Acu__BackendProbe **)probes->pdata;
	return message_copy(&diagnosis.base);
}
