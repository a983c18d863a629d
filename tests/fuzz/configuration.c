/* Any text is refused with its line, or means the same once it has been printed and read again. */
#include "daemon/root/config/config.h"

#include <grp.h>
#include <pwd.h>

#include "proto/text/text_file.h"
#include "tests/fuzz/target.h"

/* Random names must not go out to this machine's directory server. */
struct passwd *getpwnam(const char *name)
{
	static struct passwd user = { .pw_uid = 1 };

	return *name == 'u' ? &user : NULL;
}

struct group *getgrnam(const char *name)
{
	static struct group group = { .gr_gid = 2 };

	return *name == 'a' ? &group : NULL;
}

static char *describe(const char *text)
{
	g_autoptr(GError) error = NULL;
	struct config *config = config_parse("fuzzed", text, &error);
	char *description = config ? config_describe(config) : NULL;

	g_assert(config || g_str_has_prefix(error->message, "fuzzed:"));
	config_destroy(config);
	return description;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = text_decode((const char *)data, size, NULL);
	g_autofree char *once = text ? describe(text) : NULL;
	g_autofree char *twice = once ? describe(once) : NULL;

	g_assert(!g_strcmp0(once, twice));
	return 0;
}
