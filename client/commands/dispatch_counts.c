/* --monitor and --monitor-environment. acu only sets variables; the agent finds acud by itself. */
#include "client/commands/commands.h"

#include <stdio.h>

#include "client/run/target.h"
#include "proto/protocol.h"
#include "proto/support/layout.h"
#include "proto/support/macros.h"

/* Those of every back end, as a job's environment may travel to machines unlike this one. */
static const struct {
	char *name;
	bool is_list;
} agent_variables[] = {
	{ "CUDA_INJECTION64_PATH", false },
	{ "HGGC_INJECTION64_PATH", false },
	{ "OPENCL_LAYERS", true },
};

static char **make_environment(char *agent)
{
	char **environment = g_environ_setenv(g_get_environ(), MONITOR_VARIABLE, "1", true);
	Acu__Variable variable = ACU__VARIABLE__INIT;

	variable.value = agent;
	for (size_t i = 0; i < COUNT_OF(agent_variables); i++) {
		variable.name = agent_variables[i].name;
		variable.is_list = agent_variables[i].is_list;
		environment = target_export(environment, &variable);
	}
	return environment;
}

static void print_export(char **environment, const char *name)
{
	const char *value = g_environ_getenv(environment, name);
	g_autofree char *quoted = value ? g_shell_quote(value) : NULL;

	if (quoted)
		printf("export %s=%s\n", name, quoted);
}

int dispatch_counts_run(const struct options *options, GError **error)
{
	g_autofree char *agent = layout_find(LAYOUT_AGENT, error);

	if (!agent)
		return EXIT_FAILURE;

	g_auto(GStrv) environment = make_environment(agent);
	if (options->monitor)
		return target_become(options->command, environment, error);
	print_export(environment, MONITOR_VARIABLE);
	for (size_t i = 0; i < COUNT_OF(agent_variables); i++)
		print_export(environment, agent_variables[i].name);
	return EXIT_SUCCESS;
}
