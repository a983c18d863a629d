/*
 * The HTML file: the page, and records of JSON that it unpacks when it needs them. They are
 * deflated and in base64, so no name or source line can end an element.
 */
#pragma once

#include <stdio.h>

#include "client/format/json_writer.h"

/* Browsers slow down beyond these. */
#define DOCUMENT_MAX_KERNELS 100000
#define DOCUMENT_MAX_MIB 256

struct document {
	FILE *out;
	uint64_t size;
	uint64_t kernel_count;
	uint64_t left_out_count;
	/* The record that is being written: an open object. */
	struct json_writer record;
};

void document_begin(struct document *document, FILE *out);

/* Counts a kernel, and tells whether there is room for it. */
bool document_admits(struct document *document);

/* Writes the record as "KIND-NUMBER", and opens the next. */
void document_store(struct document *document, const char *kind, uint64_t number);

/* The open record becomes the index, which the page starts from. */
void document_end(struct document *document);
