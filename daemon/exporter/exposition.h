/* Prometheus's text format. */
#pragma once

#include <glib.h>

/* The samples of one metric, which must follow each other. It shows only once it has one. */
struct family {
	GString *page;
	/* A counter's ends with _total. */
	const char *name;
	const char *help;
	gboolean has_begun;
};

/* Labels follow as pairs of a name and any valid UTF-8, and end with NULL. NaN is left out. */
G_GNUC_NULL_TERMINATED void family_add(struct family *family, double value, ...);

/* A metric that has one sample, without labels. */
void family_write_single(GString *page, const char *name, const char *help, double value);

/* A card's number as a label. */
#define CARD_LABEL(number) "card", family_number((char[sizeof("4294967295")]){ 0 }, number)
const char *family_number(char *room, unsigned number);
