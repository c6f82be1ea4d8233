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
	MAX_PLANE_FLOATS = PS_MAX_PLANES * PS_MAX_WIDTH
};

/* In the order of the encoding.  The seed, a whole number, is the one other setting. */
static const struct setting {
	const char *name;
	size_t offset;
	bool needs_gradients, positive;
} settings[] = {
	{ "rate", offsetof(struct ps_table_spec, rate), true, true },
	{ "l1", offsetof(struct ps_table_spec, l1), true, false },
	{ "l2", offsetof(struct ps_table_spec, l2), true, false },
	{ "init", offsetof(struct ps_table_spec, init), false, false },
};

static float
value_of(const struct ps_table_spec *spec, const struct setting *s)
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
set(struct ps_table_spec *spec, const struct setting *s, float value, struct ps_error *err)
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

/* Numbers are written with a point, whatever locale the calling program has chosen. */
static locale_t
enter_c_locale(void)
{
	return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void
leave_c_locale(locale_t previous)
{
	locale_t ours = uselocale(previous);

	if (ours != previous)
		freelocale(ours);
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

/* seen has a bit for each setting given so far, the seed's last. */
static int
parse_setting(struct ps_table_spec *spec, char *word, unsigned *seen, struct ps_error *err)
{
	char *text = strchr(word, '='), *end;
	size_t i = 0;
	float value;

	if (!text)
		return ps_fail_usage(err, "expected NAME=VALUE");
	*text++ = '\0';
	if (ps_bounds_have_setting(word))
		return ps_bounds_set(&spec->bounds, word, text, err);
	value = strtof(text, &end);
	if (end == text || *end)
		value = NAN;
	if (schedule_named(word) != PS_CONSTANT)
		return set_schedule(spec, schedule_named(word), value, err);
	while (i < PS_COUNT(settings) && strcmp(word, settings[i].name) != 0)
		i++;
	if (i == PS_COUNT(settings) && strcmp(word, "seed") != 0)
		return ps_fail_usage(err, "unknown setting: expected rate, l1, l2, init, seed, "
		                          "linear, inverse, admit, mib or forget");
	if (*seen & 1U << i)
		return ps_fail_usage(err, "%s is given twice", word);
	*seen |= 1U << i;
	if (i < PS_COUNT(settings))
		return set(spec, &settings[i], value, err);
	end = text + strlen(text);
	if (ps_parse_u64(text, end, &spec->seed) != end)
		return ps_fail_usage(err, "seed must be a whole number below 2^64");
	return 0;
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
	locale_t previous;
	size_t length;
	int status;

	if (check_shape(name, width, err) < 0)
		return -1;
	PS_SET_TEXT(parsed.name, name);
	rule += strspn(rule, PS_BLANKS);
	length = strcspn(rule, PS_BLANKS);
	if (choose_rule(&parsed, rule, length, err) < 0)
		return -1;
	parsed.rate = parsed.rule->default_rate;
	previous = enter_c_locale();
	status = parse_settings(&parsed, rule + length, err);
	leave_c_locale(previous);
	if (status < 0)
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

/* Append " name=value", with no more digits than it takes to read back. */
static void
append_setting(char *text, size_t capacity, const char *name, float value)
{
	size_t used = strlen(text);
	char number[32];

	for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
		snprintf(number, sizeof number, "%.*g", digits, value);
		if (strtof(number, NULL) == value)
			break;
	}
	snprintf(text + used, capacity - used, " %s=%s", name, number);
}

void
ps_spec_rule_text(const struct ps_table_spec *spec, char *text, size_t capacity)
{
	locale_t previous = enter_c_locale();

	ps_copy_text(text, capacity, spec->rule->name);
	for (size_t i = 0; i < PS_COUNT(settings); i++)
		if (value_of(spec, &settings[i]) != 0)
			append_setting(text, capacity, settings[i].name,
			               value_of(spec, &settings[i]));
	if (spec->schedule.kind != PS_CONSTANT)
		append_setting(text, capacity, ps_schedule_name(spec->schedule.kind),
		               spec->schedule.steps);
	if (spec->seed)
		snprintf(text + strlen(text), capacity - strlen(text), " seed=%" PRIu64,
		         spec->seed);
	ps_bounds_append(spec->bounds, text, capacity);
	leave_c_locale(previous);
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
	for (size_t i = 0; i < PS_COUNT(settings); i++)
		ps_put_f32(out, value_of(spec, &settings[i]));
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
	float values[PS_COUNT(settings)];
	unsigned type;

	ps_get_text(in, spec->name, sizeof spec->name);
	spec->width = ps_get_u32(in);
	type = ps_get_u8(in);
	ps_get_text(in, rule, sizeof rule);
	for (size_t i = 0; i < PS_COUNT(settings); i++)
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
	for (size_t i = 0; i < PS_COUNT(settings); i++)
		if (((applies(spec, &settings[i]) && !spec->rule->custom) || values[i] != 0) &&
		    set(spec, &settings[i], values[i], err) < 0)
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
