#include "client/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/base/report_format.h"
#include "proto/support/failure.h"
#include "proto/support/temporary.h"

/* Writing to a pipe or a device replaces nothing. */
static bool is_stream(const char *path)
{
	struct stat status;

	return !stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static bool is_null_device(const char *path)
{
	struct stat status, null;

	return !stat(path, &status) && !stat("/dev/null", &null) && S_ISCHR(status.st_mode) &&
	       status.st_rdev == null.st_rdev;
}

static bool expand_variable(GString *path, const char *name, const char **at, GError **error)
{
	const char *end = (*at)[1] == '{' ? strchr(*at, '}') : NULL;

	if (!end)
		return fail(error, "In the file name %s, %%q needs a {VARIABLE}.", name);

	g_autofree char *variable = g_strndup(*at + 2, end - *at - 2);
	if (!g_getenv(variable))
		return fail(error, "The file name %s needs the variable %s, which is not set.",
			    name, variable);
	g_string_append(path, g_getenv(variable));
	*at = end;
	return true;
}

static bool tells_ranks_apart(const struct output_request *request)
{
	g_autofree char *rank = g_strdup_printf("%u", request->rank);

	for (const char *at = request->name; (at = strchr(at, '%')) && at[1]; at += 2) {
		g_autofree char *variable =
			at[1] == 'q' ? g_strndup(at + 3, strcspn(at + 3, "}")) : g_strdup("");

		if (at[1] == 'p' || at[1] == 'i' || !g_strcmp0(g_getenv(variable), rank))
			return true;
		/* A rank's number on its host. */
		if (strstr(variable, "LOCAL") && strstr(request->name, "%h"))
			return true;
	}
	return false;
}

/* "out.csv" becomes "out.rank2.csv". Devices and pipes can be shared. */
static void add_rank(GString *path, unsigned rank)
{
	g_autofree char *addition = g_strdup_printf(".rank%u", rank);
	const char *dot = strrchr(path->str, '.');
	bool has_extension = dot && dot > path->str && dot[-1] != '/' && !strchr(dot, '/');

	if (!is_stream(path->str))
		g_string_insert(path, has_extension ? dot - path->str : -1, addition);
}

/* `number` is for %i. */
static bool expand(GString *path, const struct output_request *request, unsigned number,
		   GError **error)
{
	const char *name = request->name;

	for (const char *at = name; *at; at++) {
		if (*at != '%' || *++at == '%')
			g_string_append_c(path, *at);
		else if (*at == 'p')
			g_string_append_printf(path, "%d", request->pid);
		else if (*at == 'h')
			g_string_append(path, g_get_host_name());
		else if (*at == 'i')
			g_string_append_printf(path, "%u", number);
		else if (*at != 'q')
			return fail(error,
				    "In the file name %s, a %% must be followed by p, h, i, "
				    "q{VARIABLE} or %%.",
				    name);
		else if (!expand_variable(path, name, &at, error))
			return false;
	}
	if (!path->len || g_str_has_suffix(path->str, "/"))
		return fail(error, "%s names a folder; add a file name.", name);
	if (request->is_report && !g_str_has_suffix(path->str, REPORT_SUFFIX)) {
		if (is_stream(path->str))
			return fail(error, "%s is a device or a pipe, and a report needs a file.",
				    path->str);
		g_string_append(path, REPORT_SUFFIX);
	}
	if (request->rank && !tells_ranks_apart(request))
		add_rank(path, request->rank);
	return true;
}

char *output_file_folder_of(const char *name)
{
	g_autoptr(GString) path = g_string_new(NULL);
	bool is_valid = name && !is_stream(name) &&
			expand(path, &(struct output_request){ .name = name }, 1, NULL);

	return g_path_get_dirname(is_valid ? path->str : "");
}

/* A damaged one is known by its name. */
static bool holds_a_report(const struct output_file *file)
{
	char magic[sizeof(REPORT_MAGIC) - 1] = { 0 };

	return pread(file->fd, magic, sizeof(magic), 0) > 0 &&
	       (g_str_has_suffix(file->path, REPORT_SUFFIX) ||
		!memcmp(magic, REPORT_MAGIC, sizeof(magic)));
}

static bool open_existing(struct output_file *file, const struct output_request *request,
			  GError **error)
{
	if (!request->may_overwrite && !is_stream(file->path) &&
	    !g_file_test(file->path, G_FILE_TEST_IS_DIR))
		return fail(error, "%s already exists. Use -f to replace it.", file->path);
	file->fd = open(file->path,
			(is_stream(file->path) ? O_WRONLY : O_RDWR) | O_CREAT | O_CLOEXEC, 0666);
	if (file->fd >= 0 && !request->is_report && holds_a_report(file))
		return fail(error, "%s is a report, and acu will not write text over it.",
			    file->path);
	return true;
}

bool output_file_open(struct output_file *file, const struct output_request *request,
		      GError **error)
{
	g_autoptr(GString) path = g_string_new(NULL);
	int number = EEXIST;

	*file = OUTPUT_FILE_NONE;
	if (request->is_report && is_null_device(request->name))
		return output_file_open_nameless(file, error);
	for (unsigned attempt = 1; file->fd < 0 && number == EEXIST; attempt++) {
		if (!expand(g_string_truncate(path, 0), request, attempt, error))
			return false;
		/* Without %i, another number gives no other name. */
		if (!g_strcmp0(file->path, path->str))
			break;
		g_free(file->path);
		file->path = g_strdup(path->str);
		file->fd = open(path->str, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		number = errno;
	}
	file->is_new = file->fd >= 0;
	if (!file->is_new && number == EEXIST) {
		if (!open_existing(file, request, error))
			return false;
		number = errno;
	}
	if (file->fd < 0)
		return fail(error, "Cannot write %s: %s.", file->path, g_strerror(number));
	if (request->is_report && flock(file->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		file->is_new = false;
		return fail(error, "Another acu is writing %s.", file->path);
	}
	return true;
}

bool output_file_open_nameless(struct output_file *file, GError **error)
{
	*file = (struct output_file){ .fd = temporary_file(NULL) };
	return file->fd >= 0 || fail(error, "Cannot make a temporary file: %s.", g_strerror(errno));
}

bool output_file_check_distinct(const struct output_file *a, const struct output_file *b,
				GError **error)
{
	struct stat first, second;

	if (!a->path || !b->path || fstat(a->fd, &first) || fstat(b->fd, &second) ||
	    !S_ISREG(first.st_mode) || first.st_dev != second.st_dev ||
	    first.st_ino != second.st_ino)
		return true;
	return fail(error, "%s and %s are the same file. Give each output its own.", a->path,
		    b->path);
}

int output_file_empty(struct output_file *file)
{
	file->is_new = false;
	/* Pipes and devices cannot be truncated, and need not be. */
	if (ftruncate(file->fd, 0))
		return errno == EINVAL ? 0 : errno;
	return lseek(file->fd, 0, SEEK_SET) ? errno : 0;
}

void output_file_close(struct output_file *file)
{
	if (file->is_new)
		unlink(file->path);
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->path);
	*file = OUTPUT_FILE_NONE;
}
