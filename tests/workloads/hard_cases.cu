// hard-cases CASE [FORM]
// Small programs that are hard to replay. Each checks its own results, and prints "right" last.
// They are headers of one program because each run of nvcc takes seconds.
#include "cases/diamond.h"
#include "cases/host_memory.h"
#include "cases/launch_kinds.h"
#include "cases/own_run.h"
#include "cases/rereading.h"
#include "cases/waiting.h"

static const struct {
	const char *name;
	void (*run)(const char *form);
} cases[] = {
	{ "compaction", run_compaction },
	{ "neighbour", run_neighbour },
	{ "late-write", run_late_write },
	{ "cooperative", run_cooperative },
	{ "cluster", run_cluster },
	{ "tma", run_tma },
	{ "two-streams", run_two_streams },
	{ "host-flag", run_host_flag },
	{ "two-processes", run_two_processes },
	{ "own-run", run_own_run },
	{ "diamond", run_diamond },
	{ "rereading", run_rereading },
};

int main(int argc, char **argv)
{
	for (const auto &known : cases)
		if (argc > 1 && !strcmp(argv[1], known.name)) {
			known.run(argc > 2 ? argv[2] : "");
			puts("right");
			return 0;
		}
	return 2;
}
