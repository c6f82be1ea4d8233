#include "store/rule/spec.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"
#include "store/rule/rule.h"

enum {
	VALUE_FLOAT32 = 1,
	VALUE_FLOAT64,
	HAS_BOUNDS = 0x80, /* added to the value type */
	WORD_SIZE = 128,
	FLOAT_SETTINGS = 4,
	MAX_PLANE_FLOATS = PS_MAX_PLANES * PS_MAX_WIDTH
};

#define FIELD(member)                                                                              \
	offsetof(struct ps_table_spec, member), sizeof(((struct ps_table_spec *)0)->member)

/* First the floats, in the order of the encoding, and then the whole numbers. */
static const struct setting {
	const char *name;
	size_t offset, size;
	bool needs_gradients, positive; /* of a float */
	uint64_t min, max;              /* of a whole number */
} settings[] = {
	{ "rate", FIELD(rate), .needs_gradients = true, .positive = true },
	{ "l1", FIELD(l1), .needs_gradients = true },
	{ "l2", FIELD(l2), .needs_gradients = true },
	{ "init", FIELD(init), .needs_gradients = false },
	{ "seed", FIELD(seed), .max = UINT64_MAX },
	{ "admit", FIELD(bounds.admit), .min = 1, .max = PS_MAX_ADMIT },
	{ "mib", FIELD(bounds.mib), .min = PS_MIN_ADMIT_MIB, .max = PS_MAX_ADMIT_MIB },
	{ "forget", FIELD(bounds.forget), .min = 1, .max = PS_MAX_FORGET },
};

static float
float_of(const struct ps_table_spec *spec, const struct setting *s)
{
	float value;

	memcpy(&value, (const char *)spec + s->offset, sizeof value);
	return value;
}

static bool
applies(const struct ps_table_spec *spec, const struct setting *s)
{
	return !s->needs_gradients || spec->rule->default_rate != 0 || spec->rule->custom;
}

static int
set_float(struct ps_table_spec *spec, const struct setting *s, float value, struct ps_error *err)
{
	if (!applies(spec, s))
		return ps_fail_usage(err, "rule %s takes no %s", spec->rule->name, s->name);
	if (!isfinite(value) || value < (s->positive ? FLT_MIN : 0))
		return ps_fail_usage(err, "%s must be a finite number, %s", s->name,
		                     s->positive ? "above 0" : "0 or more");
	value = fabsf(value); /* -0 would encode differently */
	memcpy((char *)spec + s->offset, &value, sizeof value);
	return 0;
}

static int
set_whole(struct ps_table_spec *spec, const struct setting *s, const char *text,
          struct ps_error *err)
{
	uint64_t value;
	const char *end = ps_parse_after(text, "", &value);

	if (end && !*end && value >= s->min && value <= s->max) {
		memcpy((char *)spec + s->offset, &value,
		       s->size); /* little-endian, as in bytes.h */
		return 0;
	}
	if (s->max == UINT64_MAX)
		return ps_fail_usage(err, "%s must be a whole number below 2^64", s->name);
	return ps_fail_usage(err, "%s must be a whole number from %" PRIu64 " to %" PRIu64, s->name,
	                     s->min, s->max);
}

/* A name must survive as one field of a line of text. */
static int
check_shape(const char *name, uint32_t width, struct ps_error *err)
{
	if (!*name || strlen(name) >= PS_NAME_SIZE)
		return ps_fail_usage(err, "table name \"%s\": expected 1 to %d bytes", name,
		                     PS_NAME_SIZE - 1);
	for (const char *c = name; *c; c++)
		if ((unsigned char)*c <= ' ' || *c == 0x7f)
			return ps_fail_usage(
			    err, "table name \"%.*s...\" holds a space or a control character",
			    (int)(c - name), name);
	if (width < 1 || width > PS_MAX_WIDTH)
		return ps_fail_usage(err, "table %s: width %" PRIu32 ": expected 1 to %d", name,
		                     width, PS_MAX_WIDTH);
	return 0;
}

/* No state may be larger than the largest that a built-in rule has, which fits a message. */
static int
choose_rule(struct ps_table_spec *spec, const char *name, size_t length, struct ps_error *err)
{
	spec->rule = ps_rule_find(name, length, err);
	if (!spec->rule)
		return ps_fail_at(err, "table %s", spec->name);
	if (spec->rule->custom && (uint64_t)spec->width * spec->rule->planes > MAX_PLANE_FLOATS)
		return ps_fail_usage(err, "table %s: width %" PRIu32 ": rule %s allows at most %u",
		                     spec->name, spec->width, spec->rule->name,
		                     MAX_PLANE_FLOATS / spec->rule->planes);
	return 0;
}

/* NaN unless all of it is a number, with a point whatever the calling program's locale. */
static float
parse_float(const char *text)
{
	locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	char *end;
	float value;

	if (!c_locale)
		return NAN;
	value = strtof_l(text, &end, c_locale);
	freelocale(c_locale);
	return end == text || *end ? NAN : value;
}

/* FTRL's weights depend on its rate, which must therefore stay. */
static int
set_schedule(struct ps_table_spec *spec, uint32_t kind, float steps, struct ps_error *err)
{
	if (spec->rule->custom || spec->rule->default_rate == 0 || spec->rule->derive ||
	    spec->rule->internal)
		return ps_fail_usage(err, "rule %s takes no schedule", spec->rule->name);
	if (spec->schedule.kind != PS_CONSTANT)
		return ps_fail_usage(err, "a schedule is given twice");
	if (!(steps >= 1 && steps <= 0x1p24F))
		return ps_fail_usage(err, "%s must be from 1 to 2^24", ps_schedule_name(kind));
	spec->schedule = (struct ps_schedule){ kind, steps };
	return 0;
}

/* PS_CONSTANT for any other word. */
static uint32_t
schedule_named(const char *word)
{
	uint32_t kind = PS_SCHEDULE_KINDS - 1;

	while (kind > PS_CONSTANT && strcmp(word, ps_schedule_name(kind)) != 0)
		kind--;
	return kind;
}

/* seen has a bit for each setting given so far. */
static int
parse_setting(struct ps_table_spec *spec, char *word, unsigned *seen, struct ps_error *err)
{
	char *text = strchr(word, '=');
	size_t i = 0;

	if (!text)
		return ps_fail_usage(err, "expected NAME=VALUE");
	*text++ = '\0';
	if (schedule_named(word) != PS_CONSTANT)
		return set_schedule(spec, schedule_named(word), parse_float(text), err);
	while (i < PS_COUNT(settings) && strcmp(word, settings[i].name) != 0)
		i++;
	if (i == PS_COUNT(settings))
		return ps_fail_usage(err, "unknown setting: expected rate, l1, l2, init, seed, "
		                          "linear, inverse, admit, mib or forget");
	if (*seen & 1U << i)
		return ps_fail_usage(err, "%s is given twice", word);
	*seen |= 1U << i;
	return i < FLOAT_SETTINGS ? set_float(spec, &settings[i], parse_float(text), err)
	                          : set_whole(spec, &settings[i], text, err);
}

static int
parse_settings(struct ps_table_spec *spec, const char *text, struct ps_error *err)
{
	unsigned seen = 0;

	while (*(text += strspn(text, PS_BLANKS))) {
		size_t length = strcspn(text, PS_BLANKS);
		char word[WORD_SIZE];

		if (length >= sizeof word)
			return ps_fail_usage(err, "setting \"%.20s...\" is too long", text);
		ps_copy_text(word, length + 1, text);
		if (parse_setting(spec, word, &seen, err) < 0)
			return ps_fail_at(err, "\"%.*s\"", (int)length, text);
		text += length;
	}
	if (ps_is_bounded(spec->bounds) && spec->rule->internal && spec->rule != &ps_rule_name)
		return ps_fail_usage(err, "rule %s takes no admit or forget", spec->rule->name);
	return ps_bounds_finish(&spec->bounds, err);
}

int
ps_spec_parse(struct ps_table_spec *spec, const char *name, uint32_t width, const char *rule,
              struct ps_error *err)
{
	struct ps_table_spec parsed = { .width = width };
	size_t length;

	if (check_shape(name, width, err) < 0)
		return -1;
	PS_SET_TEXT(parsed.name, name);
	rule += strspn(rule, PS_BLANKS);
	length = strcspn(rule, PS_BLANKS);
	if (choose_rule(&parsed, rule, length, err) < 0)
		return -1;
	parsed.rate = parsed.rule->default_rate;
	if (parse_settings(&parsed, rule + length, err) < 0)
		return ps_fail_at(err, "table %s", name);
	*spec = parsed;
	return 0;
}

void
ps_spec_use_doubles(struct ps_table_spec *spec)
{
	if (spec->rule != &ps_rule_add)
		return;
	spec->rule = &ps_rule_add_doubles;
	spec->width *= 2;
}

uint32_t
ps_spec_values(const struct ps_table_spec *spec)
{
	return spec->rule->doubles ? spec->width / 2 : spec->width;
}

/* Append " name=value", unless the value is 0. */
static void
append_float(char *text, size_t capacity, const char *name, float value)
{
	char number[PS_NUMBER_SIZE];

	ps_format_general(number, value);
	if (value != 0)
		snprintf(text + strlen(text), capacity - strlen(text), " %s=%s", name, number);
}

void
ps_spec_rule_text(const struct ps_table_spec *spec, char *text, size_t capacity)
{
	const struct setting *s = settings;

	ps_copy_text(text, capacity, spec->rule->name);
	for (; s < settings + FLOAT_SETTINGS; s++)
		append_float(text, capacity, s->name, float_of(spec, s));
	if (spec->schedule.kind != PS_CONSTANT)
		append_float(text, capacity, ps_schedule_name(spec->schedule.kind),
		             spec->schedule.steps);
	for (; s < settings + PS_COUNT(settings); s++) {
		uint64_t value = 0;

		memcpy(&value, (const char *)spec + s->offset, s->size);
		if (value)
			snprintf(text + strlen(text), capacity - strlen(text), " %s=%" PRIu64,
			         s->name, value);
	}
}

void
ps_spec_encode(const struct ps_table_spec *spec, struct ps_buffer *out)
{
	bool is_scheduled = spec->schedule.kind != PS_CONSTANT;
	char rule[2 * PS_NAME_SIZE];

	snprintf(rule, sizeof rule, "%s%s%s", spec->rule->name, is_scheduled ? "/" : "",
	         is_scheduled ? ps_schedule_name(spec->schedule.kind) : "");
	ps_put_text(out, spec->name);
	ps_put_u32(out, ps_spec_values(spec));
	ps_put_u8(out, (spec->rule->doubles ? VALUE_FLOAT64 : VALUE_FLOAT32) |
	                   (ps_is_bounded(spec->bounds) ? HAS_BOUNDS : 0));
	ps_put_text(out, rule);
	for (size_t i = 0; i < FLOAT_SETTINGS; i++)
		ps_put_f32(out, float_of(spec, &settings[i]));
	ps_put_u64(out, spec->seed);
	if (ps_is_bounded(spec->bounds))
		ps_bounds_put(out, spec->bounds);
	if (is_scheduled)
		ps_put_f32(out, spec->schedule.steps);
}

/* The rule's name may end with a slash and a schedule, whose steps then follow. */
static int
decode_rule(struct ps_table_spec *spec, const char *rule, struct ps_bytes *in, struct ps_error *err)
{
	const char *slash = strchr(rule, '/');
	uint32_t kind = slash ? schedule_named(slash + 1) : PS_CONSTANT;

	if (choose_rule(spec, rule, kind == PS_CONSTANT ? strlen(rule) : (size_t)(slash - rule),
	                err) < 0)
		return -1;
	if (kind != PS_CONSTANT && set_schedule(spec, kind, ps_get_f32(in), err) < 0)
		return ps_fail_at(err, "table %s", spec->name);
	return 0;
}

static int
decode(struct ps_table_spec *spec, struct ps_bytes *in, struct ps_error *err)
{
	char rule[PS_NAME_SIZE];
	float values[FLOAT_SETTINGS];
	unsigned type;

	ps_get_text(in, spec->name, sizeof spec->name);
	spec->width = ps_get_u32(in);
	type = ps_get_u8(in);
	ps_get_text(in, rule, sizeof rule);
	for (size_t i = 0; i < FLOAT_SETTINGS; i++)
		values[i] = ps_get_f32(in);
	spec->seed = ps_get_u64(in);
	if (type & HAS_BOUNDS) {
		spec->bounds = ps_bounds_get(in);
		type -= HAS_BOUNDS;
	}
	if (in->failed)
		return ps_fail(err, "malformed table description");
	if (check_shape(spec->name, spec->width, err) < 0)
		return -1;
	if (decode_rule(spec, rule, in, err) < 0)
		return -1;
	if (type == VALUE_FLOAT64)
		ps_spec_use_doubles(spec);
	if (type != VALUE_FLOAT32 && !spec->rule->doubles)
		return ps_fail(err, "table %s: unknown value type %u", spec->name, type);
	for (size_t i = 0; i < FLOAT_SETTINGS; i++)
		if (((applies(spec, &settings[i]) && !spec->rule->custom) || values[i] != 0) &&
		    set_float(spec, &settings[i], values[i], err) < 0)
			return ps_fail_at(err, "table %s", spec->name);
	return 0;
}

int
ps_spec_decode(struct ps_table_spec *spec, struct ps_bytes *in, struct ps_error *err)
{
	struct ps_table_spec parsed = { 0 };

	if (decode(&parsed, in, err) < 0) {
		in->failed = true;
		err->kind = PS_ERROR_FAILURE; /* the bytes are at fault, not the request */
		return -1;
	}
	*spec = parsed;
	return 0;
}
