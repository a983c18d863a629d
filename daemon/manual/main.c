/* Makes acud's manual pages and completion during the build. */
#include "daemon/option_table.h"
#include "daemon/root/config/config.h"
#include "daemon/root/config/setting_table.h"
#include "proto/manual/roff.h"
#include "proto/manual/template.h"

static const char *const value_forms[] = {
	[SETTING_ACCESS_LIST] = "\\fIWHO\\fR",
	[SETTING_NUMBER] = "\\fIN\\fR",
	[SETTING_ADDRESS] = "\\fIADDRESS:PORT\\fR|\\fBnone\\fR",
	[SETTING_PROFILE] = "\\fINAME\\fR|\\fBnone\\fR",
	[SETTING_NAMES_SWITCH] = "\\fByes|no\\fR",
};

static void append_setting(GString *text, const struct setting *setting,
			   const struct config *defaults)
{
	g_autoptr(GString) help = g_string_new(setting->help);

	config_describe_value(defaults, setting, g_string_append(help, " (default:"));
	g_string_append_c(help, ')');

	roff_append_literal(g_string_append(text, ".TP\n\\fB"), setting->key);
	g_string_append_printf(text, "\\fR = %s\n", value_forms[setting->kind]);
	roff_append_sentence(text, help->str);
	if (setting->kind == SETTING_NUMBER)
		g_string_append_printf(text, "From 1 to %u.\n", setting->maximum);
}

static bool fill(GString *text, const char *name)
{
	if (g_str_equal(name, "STATEDIR")) {
		roff_append_literal(text, SYSTEM_STATE_FOLDER);
		return true;
	}
	if (!g_str_equal(name, "SETTINGS"))
		return false;

	struct config *defaults = config_create();
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		if (!i || !g_str_equal(setting_table[i].section, setting_table[i - 1].section))
			g_string_append_printf(text, ".SS [%s]\n", setting_table[i].section);
		append_setting(text, &setting_table[i], defaults);
	}
	config_destroy(defaults);
	return true;
}

int main(int argc, char **argv)
{
	const struct template_source source = { daemon_option_table, daemon_option_count, fill };

	return template_run(&source, argc, argv);
}
