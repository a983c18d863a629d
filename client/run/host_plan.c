#include "client/run/host_plan.h"

#include <errno.h>
#include <glob.h>
#include <unistd.h>

#include "client/base/name_list.h"
#include "client/base/output_file.h"
#include "proto/message.h"
#include "proto/protocol.h"

/* Each launcher passes variables with its own prefix to every host, whatever its options say. */
#define PLAN_FOR_OPEN_MPI "OMPI_ACU_PLAN"
#define PLAN_FOR_SLURM "SLURM_ACU_PLAN"
#define TASK_PROLOG "SLURM_TASK_PROLOG"
#define TASK_EPILOG "SLURM_TASK_EPILOG"

/* Encoded, it stays below Linux's limit for one variable. */
#define PLAN_MAX_BYTES (90 << 10)

/* For Open MPI 4 and 5. */
static const char *const fork_agents[] = { "OMPI_MCA_orte_fork_agent",
					   "PRTE_MCA_odls_base_exec_agent" };

static char *variable_or_empty(const char *name)
{
	return g_getenv(name) ? (char *)g_getenv(name) : "";
}

GPtrArray *host_plan_list_denied_nodes(void)
{
	GPtrArray *denied = name_list_create();
	glob_t nodes = { 0 };

	glob("/dev/{*,dri/*,nvidia-caps/*}", GLOB_BRACE, NULL, &nodes);
	/* A file's mode would give EACCES. */
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		if (access(nodes.gl_pathv[i], R_OK | W_OK) && errno == EPERM)
			g_ptr_array_add(denied, g_strdup(nodes.gl_pathv[i]));
	globfree(&nodes);
	return denied;
}

Acu__HostPlan *host_plan_create(char **arguments, size_t count, Acu__Settings *settings,
				const char *report)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *folder = g_get_current_dir();
	g_autofree char *token = g_uuid_string_random();
	g_autofree char *beside = output_file_folder_of(report);
	g_autofree char *place = g_canonicalize_filename(beside, folder);
	g_autofree char *prefix = g_strdup_printf("%s/acu-%.8s.", place, token);
	g_autoptr(GPtrArray) denied = host_plan_list_denied_nodes();
	Acu__HostPlan plan = ACU__HOST_PLAN__INIT;

	plan.protocol = PROTOCOL_VERSION;
	plan.token = token;
	plan.program = program;
	plan.n_arguments = count;
	plan.arguments = arguments;
	plan.folder = folder;
	plan.report_prefix = prefix;
	plan.settings = settings;
	plan.task_prolog = variable_or_empty(TASK_PROLOG);
	plan.task_epilog = variable_or_empty(TASK_EPILOG);
	plan.n_denied_nodes = denied->len;
	plan.denied_nodes = (char **)denied->pdata;
	return program && acu__host_plan__get_packed_size(&plan) <= PLAN_MAX_BYTES
		       ? message_copy(&plan.base)
		       : NULL;
}

char **host_plan_export(const Acu__HostPlan *plan, char **environment)
{
	size_t size;
	g_autofree uint8_t *bytes = message_pack(&plan->base, 0, &size);
	g_autofree char *text = g_base64_encode(bytes, size);

	environment = g_environ_setenv(environment, PLAN_FOR_OPEN_MPI, text, true);
	environment = g_environ_setenv(environment, PLAN_FOR_SLURM, text, true);
	environment = g_environ_setenv(environment, TASK_PROLOG, plan->program, true);
	environment = g_environ_setenv(environment, TASK_EPILOG, plan->program, true);
	/* Open MPI splits it at spaces, and passes it through the other hosts' shells. */
	if (strpbrk(plan->program, " \"$`\\"))
		return environment;
	for (size_t i = 0; i < G_N_ELEMENTS(fork_agents); i++) {
		g_autofree char *agent = g_strconcat(plan->program, " " START_RANK_OPTION " ",
						     variable_or_empty(fork_agents[i]), NULL);

		environment =
			g_environ_setenv(environment, fork_agents[i], g_strchomp(agent), true);
	}
	return environment;
}

Acu__HostPlan *host_plan_import(void)
{
	const char *text =
		variable_or_empty(g_getenv(PLAN_FOR_OPEN_MPI) ? PLAN_FOR_OPEN_MPI : PLAN_FOR_SLURM);
	size_t size;
	g_autofree uint8_t *bytes = g_base64_decode(text, &size);
	Acu__HostPlan *plan = message_unpack(&acu__host_plan__descriptor, bytes, size);

	if (plan && !(plan->n_arguments && plan->settings && plan->settings->filter))
		g_clear_pointer(&plan, message_free);
	return plan;
}

void host_plan_withdraw(void)
{
	g_unsetenv(PLAN_FOR_OPEN_MPI);
	g_unsetenv(PLAN_FOR_SLURM);
}

bool host_plan_is_launcher(const char *program)
{
	static const char *const launchers[] = {
		"srun",    "salloc",         "mpirun",          "mpiexec",
		"orterun", "mpirun.openmpi", "mpiexec.openmpi", NULL
	};
	g_autofree char *name = g_path_get_basename(program);

	return g_strv_contains(launchers, name);
}
