/* Any text, read as each of the three small languages, gives a result or an error. */
#include <math.h>

#include "client/cli/filter_options.h"
#include "client/cli/range_expression.h"
#include "proto/filter/range_match.h"
#include "proto/message.h"
#include "proto/text/expression.h"
#include "tests/fuzz/target.h"

static void check_metric_expression(const char *text)
{
	static const double operands[EXPRESSION_MAX_BYTES] = { 1, 0, -1e308, NAN };
	g_autoptr(GError) error = NULL;
	struct expression *expression = expression_parse(text, &error);

	g_assert(!expression != !error);
	g_assert(!expression || !isinf(expression_evaluate(expression, operands)));
	expression_destroy(expression);
}

/* The expression that we suggest for a range must select it, whatever its name. */
static void check_range_expression(char *text)
{
	Acu__Range range = { .domain = text, .name = text, .is_pushed = strlen(text) % 2 };
	g_autofree char *suggested = range_expression_for(&range);
	Acu__RangeExpression *expression = range_expression_parse(suggested, NULL);

	g_assert(!*text || range_expression_matches(expression, &(Acu__Range *){ &range }, 1));
	message_free(expression);
	message_free(range_expression_parse(text, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);

	check_metric_expression(text);
	check_range_expression(text);
	message_free(filter_parse_kernel_id(text, NULL));
	return 0;
}
