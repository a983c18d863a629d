#include "daemon/root/clocks/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/support/clock.h"
#include "proto/support/failure.h"

#define ENTRY_PREFIX "clocks-"
#define BOOT_ID_BYTES 36
/* For another daemon that is resetting the clocks just now. */
#define JOIN_WAIT_NS NS_PER_SECOND

#define WHY_HELD "a running session holds them"

static char *entry_path(const char *folder, const struct managed_device *device)
{
	g_autofree char *name = g_uri_escape_string(device->uuid, NULL, false);

	return g_strconcat(folder, "/" ENTRY_PREFIX, name, NULL);
}

/* Whoever can write to the folder could have acud reset clocks, or leave them locked. */
static bool is_private(const char *folder)
{
	struct stat status;

	return !lstat(folder, &status) && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool prepare_folder(const char *folder, GError **why)
{
	if (g_mkdir_with_parents(folder, 0700))
		return fail(why, "acud cannot make %s for its journal (%s)", folder,
			    g_strerror(errno));
	return is_private(folder) ||
	       fail(why, "others can write to %s, the folder of acud's journal", folder);
}

/* Returns a negative errno on failure, and -EWOULDBLOCK if another daemon is in the way. */
static int take_entry(const char *path, int creation, int lock)
{
	int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC | creation, 0600);
	struct stat status;

	if (fd < 0)
		return -errno;

	int result = flock(fd, lock | LOCK_NB) || fstat(fd, &status) ? -errno
		     : status.st_nlink                               ? fd
								     : -EWOULDBLOCK;
	if (result < 0)
		close(fd);
	return result;
}

static bool fail_to_write(GError **why, const char *path, int number)
{
	return fail(why, "acud cannot write its journal, %s (%s)", path, g_strerror(number));
}

/* An entry holds this. No lock outlasts a restart, so none needs to reach the disk either. */
static void read_boot_id(char id[BOOT_ID_BYTES])
{
	g_autofree char *text = NULL;

	memset(id, '?', BOOT_ID_BYTES);
	if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL))
		memcpy(id, text, strnlen(text, BOOT_ID_BYTES));
}

static bool is_of_this_boot(int fd)
{
	char written[BOOT_ID_BYTES], current[BOOT_ID_BYTES];

	read_boot_id(current);
	return pread(fd, written, sizeof(written), 0) == sizeof(written) &&
	       !memcmp(written, current, sizeof(written));
}

static bool write_and_lock(int fd, const char *path, struct managed_device *device, GError **why)
{
	char id[BOOT_ID_BYTES];

	read_boot_id(id);
	errno = ENOSPC;
	if (pwrite(fd, id, sizeof(id), 0) != sizeof(id))
		return fail_to_write(why, path, errno);

	const char *refusal = device->operations->lock_clocks(device);
	return !refusal || fail(why, "%s", refusal);
}

int journal_lock(const char *folder, struct managed_device *device, GError **why)
{
	g_autofree char *path = entry_path(folder, device);
	int64_t deadline = clock_now_ns() + JOIN_WAIT_NS;
	int fd;

	if (!prepare_folder(folder, why))
		return -1;
	while ((fd = take_entry(path, O_CREAT, LOCK_SH)) == -EWOULDBLOCK &&
	       clock_now_ns() < deadline)
		clock_sleep_ns(NS_PER_MS);
	if (fd < 0) {
		fail_to_write(why, path, -fd);
		return -1;
	}

	bool was_locked = is_of_this_boot(fd);
	if (write_and_lock(fd, path, device, why))
		return fd;

	/* An empty entry goes without a reset, which would undo someone else's setting. */
	bool is_settled = was_locked || !ftruncate(fd, 0);
	close(fd);
	if (is_settled)
		journal_settle(folder, device, NULL);
	return -1;
}

static bool reset_and_drop(int fd, const char *path, struct managed_device *device, bool is_forced,
			   GError **why)
{
	bool is_locked = is_of_this_boot(fd);
	const char *refusal =
		is_locked || is_forced ? device->operations->reset_clocks(device) : NULL;

	if (!refusal || !is_locked)
		unlink(path);
	close(fd);
	return !refusal || fail(why, "%s", refusal);
}

bool journal_settle(const char *folder, struct managed_device *device, GError **why)
{
	g_autofree char *path = entry_path(folder, device);
	int fd = take_entry(path, 0, LOCK_EX);

	if (fd >= 0)
		return reset_and_drop(fd, path, device, false, why);
	return fd == -ENOENT || fd == -EWOULDBLOCK || fail_to_write(why, path, -fd);
}

bool journal_reset(const char *folder, struct managed_device *device, GError **why)
{
	g_autofree char *path = entry_path(folder, device);

	if (!prepare_folder(folder, why))
		return false;

	int fd = take_entry(path, O_CREAT, LOCK_EX);
	if (fd >= 0)
		return reset_and_drop(fd, path, device, true, why);
	return fd == -EWOULDBLOCK ? fail(why, WHY_HELD) : fail_to_write(why, path, -fd);
}

bool journal_has_entries(const char *folder)
{
	g_autoptr(GDir) listing = is_private(folder) ? g_dir_open(folder, 0, NULL) : NULL;

	for (const char *name; listing && (name = g_dir_read_name(listing));)
		if (g_str_has_prefix(name, ENTRY_PREFIX))
			return true;
	return false;
}
