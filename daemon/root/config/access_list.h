/* The users and groups that have a right. */
#pragma once

#include "daemon/base/credentials.h"

struct access_list {
	bool is_everyone;
	/* Of uid_t and of gid_t. Names are looked up once, as a directory server can be slow. */
	GSList *users, *groups;
};

/* One that is zeroed is empty. */
void access_list_finish(struct access_list *access_list);

/* A name that nobody has grants nothing, and adds a clause to `warnings`, for g_free(). */
bool access_list_parse(struct access_list *access_list, const char *value, GPtrArray *warnings,
		       GError **error);

bool access_list_includes(const struct access_list *access_list, const struct credentials *who);
bool access_list_is_empty(const struct access_list *access_list);

/* Adds each member after a space. */
void access_list_describe(const struct access_list *access_list, GString *text);
