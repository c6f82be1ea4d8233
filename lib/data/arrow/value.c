#include "data/arrow/value.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	DAY = 86400,
	LIMBS = 4,       /* of the widest decimal */
	TEXT_SIZE = 192, /* of any value but a string */
	EXACT_PLACES = 22,
	INLINE_VIEW = 12,
	UUID_SIZE = 16
};

/* Dates are written with four digits: these are 0001-01-01 and 10000-01-01. */
#define FIRST_MOMENT (-62135596800)
#define END_OF_MOMENTS 253402300800

static int64_t
integer_at(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place)
{
	return ps_arrow_integer(a->buffers[1], place, c->type, c->width);
}

static double
float_at(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place)
{
	unsigned bits, exponent, fraction;
	double size;

	if (c->width > 2)
		return c->width == 8 ? ((const double *)a->buffers[1])[place]
		                     : ((const float *)a->buffers[1])[place];
	bits = ((const uint16_t *)a->buffers[1])[place];
	exponent = bits >> 10 & 31;
	fraction = bits & 1023;
	size = exponent == 31
	           ? (fraction ? NAN : INFINITY)
	           : ldexp(fraction + (exponent ? 1024 : 0), (int)PS_MAX(exponent, 1) - 25);
	return bits >> 15 ? -size : size;
}

/* Set the limbs to its size, and return whether it is negative. */
static bool
decimal_at(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place,
           uint64_t limbs[LIMBS])
{
	const int8_t *bytes = (const int8_t *)a->buffers[1] + place * c->width;
	bool is_negative = bytes[c->width - 1] < 0, carries = true;

	memset(limbs, -is_negative, LIMBS * sizeof *limbs);
	memcpy(limbs, bytes, (size_t)c->width);
	for (int i = 0; is_negative && i < LIMBS; i++)
		carries = __builtin_add_overflow(~limbs[i], carries, &limbs[i]);
	return is_negative;
}

/* One division of two exact operands rounds as the text would. */
double
ps_arrow_number(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place)
{
	uint64_t limbs[LIMBS];
	double unit = 1;
	int64_t whole;

	if (c->type == PS_ARROW_FLOAT)
		return float_at(c, a, place);
	if (c->type == PS_ARROW_DECIMAL) {
		unit = decimal_at(c, a, place, limbs) ? -1 : 1;
		if (limbs[0] >> 53 | limbs[1] | limbs[2] | limbs[3] || c->scale < 0 ||
		    c->scale > EXACT_PLACES)
			return NAN;
		for (int i = 0; i < c->scale; i++)
			unit *= 10;
		return (double)limbs[0] / unit;
	}
	whole = integer_at(c, a, place);
	if (c->type == PS_ARROW_DURATION)
		return (double)whole / (double)c->per_second;
	return fabs((double)whole) < PS_EXACT_DOUBLE_LIMIT &&
	               (whole >= 0 || c->type == PS_ARROW_SIGNED)
	           ? (double)whole
	           : NAN;
}

static int64_t
divide_down(int64_t value, int64_t unit, int64_t *rest)
{
	*rest = value % unit + (value % unit < 0 ? unit : 0);
	return value / unit - (value % unit < 0);
}

/* A zone is a name, or such as +02:00. */
static int
find_span(struct ps_arrow_reading *r, int64_t moment, struct ps_error *err)
{
	const char *zone = r->column->zone;
	long hours, minutes;
	char *rest;

	if (*zone && *zone != '+' && *zone != '-' && strcmp(zone, "UTC") != 0)
		return r->runtime->find_span(zone, moment, &r->span) == 0
		           ? 0
		           : ps_fail(err, "the time zone \"%s\" is not known here; install tzdata",
		                     ps_show(ps_str_of(zone)).text);
	hours = labs(strtol(zone, &rest, 10) % 24);
	minutes = *rest == ':' ? strtol(rest + 1, NULL, 10) % 60 : 0;
	r->span = (struct ps_zone_span){ INT64_MIN, INT64_MAX,
		                         (hours * 60 + minutes) * (*zone == '-' ? -60 : 60) };
	return 0;
}

static int
check_moment(int64_t moment, struct ps_error *err)
{
	return moment >= FIRST_MOMENT && moment < END_OF_MOMENTS
	           ? 0
	           : ps_fail(err, "a time lies outside the years 1 to 9999; make it null, or leave "
	                          "it out with --ignore");
}

int
ps_arrow_date(struct ps_arrow_reading *r, const struct ArrowArray *a, int64_t place,
              struct ps_date *date, struct ps_error *err)
{
	const struct ps_arrow_column *c = r->column;
	int64_t value = integer_at(c, a, place), fraction = 0, second, day;
	int64_t moment = c->per_second ? divide_down(value, c->per_second, &fraction) : value * DAY;

	if (check_moment(moment, err) < 0 ||
	    ((moment < r->span.from || moment >= r->span.until) && find_span(r, moment, err) < 0))
		return -1;
	/* The first and last days stand for "never", and must stay dates in every zone. */
	moment = PS_MIN(PS_MAX(moment + r->span.offset, FIRST_MOMENT), END_OF_MOMENTS - 1);
	day = divide_down(moment, DAY, &second);
	*date = c->type == PS_ARROW_TIMESTAMP ? ps_date_of_day(day) : (struct ps_date){ 0 };
	date->hour = (int)second / 3600;
	date->minute = (int)second / 60 % 60;
	date->second = (int)second % 60;
	date->nanosecond = fraction ? (int)(fraction * (1000000000 / c->per_second)) : 0;
	return 0;
}

static size_t
format_integer(char *text, int64_t value, bool is_unsigned)
{
	bool is_negative = value < 0 && !is_unsigned;

	*text = '-';
	return is_negative +
	       ps_format_u64(text + is_negative, is_negative ? -(uint64_t)value : (uint64_t)value);
}

static size_t
format_decimal(char *text, uint64_t limbs[LIMBS], bool is_negative, int32_t scale)
{
	char *end = text + TEXT_SIZE, *at = end;

	for (int32_t place = PS_MIN(scale, 0); place < 0; place++)
		*--at = '0';
	for (int32_t place = 0;
	     place <= scale || place == 0 || limbs[0] | limbs[1] | limbs[2] | limbs[3]; place++) {
		unsigned __int128 rest = 0;

		for (int i = LIMBS; i-- > 0; rest %= 10)
			limbs[i] = (uint64_t)((rest = rest << 64 | limbs[i]) / 10);
		if (place == scale && scale > 0)
			*--at = '.';
		*--at = (char)('0' + rest);
	}
	if (is_negative)
		*--at = '-';
	memmove(text, at, (size_t)(end - at));
	return (size_t)(end - at);
}

static size_t
format_number(const struct ps_arrow_reading *r, const struct ArrowArray *a, int64_t place,
              char *text)
{
	const struct ps_arrow_column *c = r->column;
	uint64_t limbs[LIMBS];
	double number;

	if (c->type <= PS_ARROW_UNSIGNED)
		return format_integer(text, integer_at(c, a, place), c->type == PS_ARROW_UNSIGNED);
	if (c->type == PS_ARROW_DECIMAL)
		return format_decimal(text, limbs, decimal_at(c, a, place, limbs), c->scale);
	number = ps_arrow_number(c, a, place);
	if (isnan(number))
		return 0;
	if (fabs(number) < (c->width < 8 ? PS_EXACT_FLOAT_LIMIT : PS_EXACT_DOUBLE_LIMIT) &&
	    number == (double)(int64_t)number)
		return format_integer(text, (int64_t)number, false);
	return c->width < 8 ? ps_format_float(text, (float)number)
	                    : r->runtime->format_double(text, number);
}

/* As CSV files have it, with a space for the T. */
static size_t
format_date(char *text, const struct ps_date *date)
{
	size_t size = ps_date_format(date, text);
	char *mark = memchr(text, 'T', size);

	if (mark)
		*mark = ' ';
	if (mark == text)
		memmove(text, text + 1, --size);
	return size;
}

static size_t
format_uuid(char *text, const unsigned char *bytes)
{
	char *to = text;

	for (int i = 0; i < UUID_SIZE; i++) {
		if (i >= 4 && i <= 10 && i % 2 == 0)
			*to++ = '-';
		*to++ = "0123456789abcdef"[bytes[i] >> 4];
		*to++ = "0123456789abcdef"[bytes[i] & 15];
	}
	return (size_t)(to - text);
}

static struct ps_str
string_at(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place)
{
	const char *text = (const char *)a->buffers[1] + place * c->width;
	const int32_t *view = (const void *)text; /* a size, a prefix, a buffer and an offset */

	if (c->type == PS_ARROW_FIXED_STRING)
		return (struct ps_str){ text, text + c->width };
	if (c->type == PS_ARROW_STRING) {
		text = a->buffers[2] ? a->buffers[2] : "";
		return (struct ps_str){ text + integer_at(c, a, place),
			                text + integer_at(c, a, place + 1) };
	}
	text = view[0] <= INLINE_VIEW ? text + sizeof *view
	                              : (const char *)a->buffers[2 + view[2]] + view[3];
	return (struct ps_str){ text, text + view[0] };
}

int
ps_arrow_put_value(struct ps_arrow_reading *r, const struct ArrowArray *a, int64_t place,
                   struct ps_buffer *out, struct ps_error *err)
{
	const struct ps_arrow_column *c = r->column;
	char room[TEXT_SIZE];
	struct ps_str text = { room, room };
	struct ps_date date;

	if (a->dictionary) {
		int64_t index =
		    ps_arrow_integer(a->buffers[1], place, c->index_type, c->index_width);

		if (index < 0 || index >= (a = a->dictionary)->length)
			return ps_fail(err, "damaged: a value is not in its dictionary");
		if (!ps_arrow_is_valid(a, place = a->offset + index))
			return 0;
	}
	if (c->type == PS_ARROW_BOOLEAN) {
		const uint8_t *bits = a->buffers[1];

		text = ps_str_of(bits[place >> 3] >> (place & 7) & 1 ? "true" : "false");
	} else if (c->type <= PS_ARROW_DURATION) {
		text.end += format_number(r, a, place, room);
	} else if (c->type <= PS_ARROW_TIME_OF_DAY) {
		if (ps_arrow_date(r, a, place, &date, err) < 0)
			return -1;
		text.end += format_date(room, &date);
	} else if (c->type == PS_ARROW_FIXED_STRING && c->width == UUID_SIZE) {
		text.end += format_uuid(room, (const unsigned char *)string_at(c, a, place).text);
	} else {
		text = string_at(c, a, place);
	}
	if (ps_str_size(text) > PS_LONGEST_LINE_MIB << 20)
		return ps_fail(err, "a cell of more than %d MiB", PS_LONGEST_LINE_MIB);
	ps_put(out, text.text, ps_str_size(text));
	return 0;
}

struct listing {
	struct ps_arrow_reading *reading;
	struct ps_buffer *out;
	size_t start;
	bool is_present;
	size_t items;
};

/* A null item is empty, and so keeps its place. */
static int
put_item(struct listing *l, const struct ArrowArray *a, int64_t place, struct ps_error *err)
{
	size_t start = ps_list_start_item(l->out, l->items++);

	if (a && ps_arrow_is_valid(a, place) &&
	    ps_arrow_put_value(l->reading, a, place, l->out, err) < 0)
		return -1;
	ps_list_end_item(l->out, start);
	if (l->out->size - l->start > PS_LONGEST_LINE_MIB << 20)
		return ps_fail(err, "a list of more than %d MiB", PS_LONGEST_LINE_MIB);
	return l->out->failed ? ps_fail_memory(err) : 0;
}

static int
put_items(struct listing *l, uint32_t depth, const struct ArrowArray *a, int64_t index,
          struct ps_error *err)
{
	const struct ps_arrow_column *c = l->reading->column;
	int64_t place = a->offset + index, first = place, end = place + 1;
	struct ps_arrow_level level;

	if (depth == c->depth)
		return put_item(l, a, place, err);
	if (!ps_arrow_is_valid(a, place))
		return l->is_present ? put_item(l, NULL, 0, err) : 0;
	level = c->levels[depth];
	l->is_present |= level.type != PS_ARROW_STRUCT;
	if (level.type == PS_ARROW_FIXED_LIST) {
		first = place * level.size;
		end = first + level.size;
	} else if (level.type != PS_ARROW_STRUCT) {
		first = ps_arrow_integer(a->buffers[1], place, PS_ARROW_SIGNED, level.size);
		end = level.type == PS_ARROW_LIST
		          ? ps_arrow_integer(a->buffers[1], place + 1, PS_ARROW_SIGNED, level.size)
		          : first +
		                ps_arrow_integer(a->buffers[2], place, PS_ARROW_SIGNED, level.size);
	}
	if (first < 0 || end > a->children[0]->length)
		return ps_fail(err, "damaged: a list reaches beyond its items");
	for (int64_t i = first; i < end; i++)
		if (put_items(l, depth + 1, a->children[0], i, err) < 0)
			return -1;
	return 0;
}

int
ps_arrow_put_list(struct ps_arrow_reading *r, const struct ArrowArray *batch, int64_t row,
                  struct ps_buffer *out, struct ps_error *err)
{
	struct listing l = { .reading = r, .out = out, .start = out->size };

	ps_put_u8(out, '[');
	if (put_items(&l, 0, batch, row, err) < 0)
		return -1;
	ps_put_u8(out, ']');
	out->size = l.is_present ? out->size : l.start;
	return 0;
}
