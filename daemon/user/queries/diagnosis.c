#include "daemon/user/queries/queries.h"

#include "config.h"
#include "daemon/backends/backend.h"
#include "proto/message.h"
#include "proto/support/layout.h"

Acu__Diagnosis *diagnosis_make(const Acu__Rights *rights)
{
	g_autoptr(GPtrArray) probes = g_ptr_array_new_with_free_func(message_free);
	g_autoptr(GHashTable) served_runtimes = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree char *agent = layout_find(LAYOUT_AGENT, NULL);
	Acu__Diagnosis diagnosis = ACU__DIAGNOSIS__INIT;

	for (const struct backend *const *backend = backends; *backend; backend++) {
		Acu__BackendProbe probe = ACU__BACKEND_PROBE__INIT;
		g_autoptr(GError) why = NULL;
		struct backend_setup setup;

		if (g_hash_table_contains(served_runtimes, (*backend)->runtime))
			continue;
		probe.is_broken = backend_probe(*backend, &setup, &why) >= BACKEND_INCOMPLETE;
		probe.name = (char *)(*backend)->name;
		probe.why_unusable = why ? why->message : NULL;
		probe.driver_library = (char *)setup.driver_library;
		probe.tools_library = (char *)setup.tools_library;
		g_ptr_array_add(probes, message_copy(&probe.base));
		if (!why)
			g_hash_table_add(served_runtimes, (char *)(*backend)->runtime);
	}
	diagnosis.version = ACU_VERSION;
	diagnosis.rights = (Acu__Rights *)rights;
	diagnosis.agent_library = agent;
	diagnosis.n_backends = probes->len;
	diagnosis.backends = (Acu__BackendProbe **)probes->pdata;
	return message_copy(&diagnosis.base);
}
