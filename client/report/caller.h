/* How a launch's caller is put in words. Each result is for g_free(), and NULL where it is unknown.
 */
#pragma once

#include <stdbool.h>

#include "filter.pb-c.h"

/* The innermost, as in "aten::mm (backward of aten::addmm)". `caller` may be NULL in all of these.
 */
char *caller_operator(const Acu__Caller *caller);

/* As in "model.py:42 (forward)", or "solve (heat)" for a native function; or with the file's path.
 */
char *caller_line(const Acu__Caller *caller, bool has_path);

/* For a narrow column, as in "addmm", "model.py:42", or the two together. */
char *caller_brief(const Acu__Caller *caller, bool has_operator, bool has_line);

/* All that is known, as in "aten::linear > aten::addmm f32[4] ..., in Net.fc, at ...". */
char *caller_describe(const Acu__Caller *caller);
