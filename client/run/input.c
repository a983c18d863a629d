#include "client/run/input.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/base/notice.h"

void input_mark(struct input *input)
{
	*input = (struct input){ .start = lseek(STDIN_FILENO, 0, SEEK_CUR) };
}

void input_rewind(struct input *input)
{
	struct stat status;

	if (input->start >= 0) {
		lseek(STDIN_FILENO, input->start, SEEK_SET);
	} else if (!input->has_warned && !fstat(STDIN_FILENO, &status) &&
		   (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))) {
		input->has_warned = true;
		notice(NOTICE_WARNING,
		       "Standard input is a pipe, so later runs do not get what the "
		       "first has read. If the program needs it, redirect a file.");
	}
}
