#include "daemon/root/supervisor/predecessors.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/base/kernel_file.h"
#include "daemon/base/process.h"
#include "proto/message.h"

#define STATUS_SUFFIX "status"
#define END_FORMAT "%s%" PRIu64

/* NULL if the process has ended. Its start tells it from a later one with the same pid. */
static char *stem_of(const char *folder, pid_t pid)
{
	struct process_facts facts;

	return process_read(pid, &facts) && !facts.has_ended
		       ? g_strdup_printf("%s/%d.%" PRIu64 ".", folder, pid, facts.start_time)
		       : NULL;
}

static bool write_privately(const char *path, const void *bytes, gssize size)
{
	return g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
					NULL);
}

static void predecessor_destroy(void *data)
{
	struct predecessor *predecessor = data;

	g_free(predecessor->stem);
	message_free(predecessor->status);
	g_free(predecessor);
}

static void add_predecessor(GPtrArray *predecessors, const char *stem, const char *path)
{
	g_autofree char *bytes = NULL;
	size_t size;
	Acu__Status *status = g_file_get_contents(path, &bytes, &size, NULL)
				      ? message_unpack(&acu__status__descriptor, bytes, size)
				      : NULL;

	if (status)
		g_ptr_array_add(predecessors,
				g_memdup2(&(struct predecessor){ g_strdup(stem), status },
					  sizeof(struct predecessor)));
}

static GPtrArray *read_folder(const char *folder, bool removes_own)
{
	GPtrArray *predecessors = g_ptr_array_new_with_free_func(predecessor_destroy);
	g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);

		if (!pid)
			continue;

		g_autofree char *path = g_strconcat(folder, "/", name, NULL);
		g_autofree char *stem = stem_of(folder, pid);
		if (!stem || !g_str_has_prefix(path, stem) || (pid == getpid() && removes_own))
			unlink(path);
		else if (pid != getpid() && g_str_equal(path + strlen(stem), STATUS_SUFFIX))
			add_predecessor(predecessors, stem, path);
	}
	return predecessors;
}

GPtrArray *predecessors_read(const char *folder)
{
	return read_folder(folder, false);
}

uint64_t predecessors_last_id(const char *folder)
{
	g_autoptr(GPtrArray) predecessors = predecessors_read(folder);
	uint64_t last = 0;

	for (guint i = 0; i < predecessors->len; i++) {
		const Acu__Status *status = ((struct predecessor *)predecessors->pdata[i])->status;

		for (size_t j = 0; j < status->n_sessions; j++)
			last = MAX(last, status->sessions[j]->id);
	}
	return last;
}

bool predecessors_ask_to_end(const struct predecessor *predecessor, uint64_t session, uid_t asker)
{
	g_autofree char *path = g_strdup_printf(END_FORMAT, predecessor->stem, session);
	g_autofree char *text = g_strdup_printf("%u", asker);

	return write_privately(path, text, -1);
}

void predecessors_publish(const char *folder, const Acu__Status *status)
{
	g_autofree char *stem = stem_of(folder, getpid());
	size_t size;
	g_autofree uint8_t *bytes = message_pack(&status->base, 0, &size);
	g_autofree char *path = stem ? g_strconcat(stem, STATUS_SUFFIX, NULL) : NULL;

	if (path && bytes)
		write_privately(path, bytes, (gssize)size);
}

bool predecessors_is_asked_to_end(const char *folder, uint64_t session, uid_t *asker)
{
	g_autofree char *stem = stem_of(folder, getpid());
	g_autofree char *text = stem ? kernel_file_read(END_FORMAT, stem, session) : NULL;

	if (text)
		*asker = (uid_t)g_ascii_strtoull(text, NULL, 10);
	return text != NULL;
}

void predecessors_withdraw(const char *folder)
{
	g_ptr_array_unref(read_folder(folder, true));
}
