/* Makes acu's manual page and completion during the build. */
#include "client/cli/options.h"
#include "proto/manual/template.h"

int main(int argc, char **argv)
{
	return template_run(&(struct template_source){ option_table, option_count, NULL }, argc,
			    argv);
}
