#include "client/output/profile/caller_json.h"

static void put_known(struct json_writer *json, const char *key, const char *text)
{
	json_string(json, key, *text ? text : NULL);
}

void caller_json_put(struct json_writer *json, const Acu__Caller *caller)
{
	if (!caller)
		return;
	json_open(json, "caller", "{");
	json_strings(json, "operators", caller->operators, caller->n_operators);
	put_known(json, "shapes", caller->shapes);
	json_strings(json, "forward_operators", caller->forward_operators,
		     caller->n_forward_operators);
	put_known(json, "forward_shapes", caller->forward_shapes);
	put_known(json, "module", caller->module);
	put_known(json, "file", caller->file);
	json_count_if(json, "line", caller->line, caller->line);
	put_known(json, "function", caller->function);
	json_close(json, "}");
}
