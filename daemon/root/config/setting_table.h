/* Every setting of acud.conf outside its counter profiles, for the parser and the manual. */
#pragma once

#define ACCESS_SECTION "access"
#define LIMITS_SECTION "limits"
#define MONITORING_SECTION "monitoring"

#define SETTING_COUNT 17

enum setting_kind {
	SETTING_ACCESS_LIST,
	SETTING_NUMBER,
	SETTING_ADDRESS,
	SETTING_PROFILE,
	SETTING_NAMES_SWITCH
};

struct setting {
	const char *section;
	const char *key;
	enum setting_kind kind;
	/* An enum right or an enum limit. */
	unsigned index;
	unsigned initial;
	unsigned maximum;
	const char *help;
};

/* Those of a section stand together. */
extern const struct setting setting_table[];
