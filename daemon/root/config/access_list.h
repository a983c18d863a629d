/* The users and groups that have a right. */
#pragma once

#include "daemon/base/credentials.h"

struct audience {
	bool is_everyone;
	/* Of uid_t and of gid_t. Names are looked up once, as a directory server can be slow. */
	GArray *users;
	GArray *groups;
};

/* It starts out empty. */
void audience_init(struct audience *audience);
void audience_finish(struct audience *audience);

bool audience_parse(struct audience *audience, const char *value, GError **error);

bool audience_includes(const struct audience *audience, const struct credentials *who);
bool audience_is_empty(const struct audience *audience);

/* Adds each member after a space. */
void audience_describe(const struct audience *audience, GString *text);
