#include "data/profile/column-summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "data/feature/cell.h"

enum {
	ALL_VALUES = 1 << 21, /* that are counted, over all columns */
	MIN_VALUES = 32,
	MAX_VALUES = 1 << 18,
	SHOWN_VALUES = 5
};

void
ps_column_summary_start(struct ps_column_summary *s, const struct ps_column *column, size_t columns)
{
	*s = (struct ps_column_summary){
		.kind = ps_column_takes_others(column) ? PS_LIST : column->kind,
		.is_vector = column->is_vector,
		.most_values = PS_MIN(PS_MAX(ALL_VALUES / columns, MIN_VALUES), MAX_VALUES)
	};
}

void
ps_column_summary_free(struct ps_column_summary *s)
{
	ps_map_free(&s->places);
	free(s->values);
	ps_buffer_free(&s->texts);
	free(s->distinct.smallest);
}

/* The commonest first, and then the one that came first. */
static int
compare_counts(const void *left, const void *right)
{
	const struct ps_value_count *a = left, *b = right;

	return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
	                            : (a->text > b->text) - (a->text < b->text);
}

static const char *
text_of(const struct ps_column_summary *s, const struct ps_value_count *value)
{
	return (const char *)s->texts.data + value->text;
}

/* Most of them have come once, so the least count that keeps at most half is found quickly. */
static void
drop_rarer(struct ps_column_summary *s)
{
	size_t count = s->places.count, kept = count;
	uint64_t least = 1;

	while (kept > count / 2) {
		least *= 2;
		kept = 0;
		for (size_t i = 0; i < count; i++)
			kept += s->values[i].count >= least;
	}
	ps_map_clear(&s->places);
	s->texts.size = 0;
	for (size_t i = 0; i < count; i++) {
		struct ps_value_count value = s->values[i];
		size_t size = strlen(text_of(s, &value)) + 1;

		if (value.count < least)
			continue;
		memmove(s->texts.data + s->texts.size, text_of(s, &value), size);
		value.text = (uint32_t)s->texts.size;
		s->texts.size += size;
		s->values[s->places.count] = value;
		ps_map_store(&s->places, ps_map_slot(&s->places, value.hash), value.hash,
		             s->places.count + 1);
	}
	s->has_dropped = true;
}

static int
count_value(struct ps_column_summary *s, uint64_t hash, struct ps_str text, bool fits,
            struct ps_error *err)
{
	uint64_t place = ps_map_get(&s->places, hash);

	s->items++;
	if (place) {
		s->values[place - 1].count++;
		return 0;
	}
	if (s->places.count == s->most_values)
		drop_rarer(s);
	place = s->places.count + 1;
	if (PS_RESERVE(s->values, s->value_room, place) < 0 ||
	    ps_map_put(&s->places, hash, place) < 0)
		return ps_fail_memory(err);
	s->values[place - 1] = (struct ps_value_count){ hash, 1, (uint32_t)s->texts.size, fits };
	ps_put(&s->texts, text.text, PS_MIN(ps_str_size(text), PS_SHOWN + PS_UTF8_SIZE));
	ps_put_u8(&s->texts, '\0');
	return s->texts.failed ? ps_fail_memory(err) : ps_distinct_add(&s->distinct, hash, err);
}

int
ps_column_summary_add_value(struct ps_column_summary *s, uint64_t hash, struct ps_str text,
                            struct ps_error *err)
{
	return count_value(s, hash, text, false, err);
}

int
ps_column_summary_add_number(struct ps_column_summary *s, double number, struct ps_error *err)
{
	uint64_t hash = ps_hash(&number, sizeof number, 0);
	char text[PS_NUMBER_SIZE] = "";

	if (s->kind == PS_LABEL && !ps_map_get(&s->places, hash) && s->places.count <= SHOWN_VALUES)
		ps_format_double(text, number);
	ps_moments_add(&s->numbers, number, 1);
	return count_value(s, hash, ps_str_of(text), true, err);
}

/* In their one spelling, times sort as text. */
static void
note_time(struct ps_column_summary *s, struct ps_str time)
{
	char text[PS_DATE_SIZE] = "";

	memcpy(text, time.text, PS_MIN(ps_str_size(time), sizeof text - 1));
	if (s->times++ == 0 || strcmp(text, s->first_time) < 0)
		PS_SET_TEXT(s->first_time, text);
	if (strcmp(text, s->last_time) > 0)
		PS_SET_TEXT(s->last_time, text);
}

static bool
holds_numbers(const struct ps_column_summary *s)
{
	return s->kind == PS_NUMBER || s->kind == PS_WEIGHT || s->is_vector;
}

static int
add_item(struct ps_column_summary *s, struct ps_str cell, const struct ps_dialect *dialect,
         struct ps_buffer *room, struct ps_error *err)
{
	bool wants_number = holds_numbers(s) || s->kind == PS_LABEL || s->kind == PS_OPEN, fits;
	struct ps_str value = cell;
	int type = cell.text < cell.end && !wants_number && ps_is_plain_id(cell)
	               ? PS_VALUE_TEXT
	               : ps_normalise_cell(&value, dialect, room, err);
	double number;

	if (type <= 0)
		return type;
	fits = wants_number && type <= PS_VALUE_FRACTION && ps_read_double(value, &number);
	if (fits)
		ps_moments_add(&s->numbers, number, 1);
	if (s->kind == PS_TIME && (fits = type == PS_VALUE_DATE))
		note_time(s, value);
	return count_value(s, ps_hash(value.text, ps_str_size(value), 0), cell, fits, err);
}

int
ps_column_summary_add(struct ps_column_summary *s, struct ps_str cell,
                      const struct ps_dialect *dialect, struct ps_buffer *room,
                      struct ps_error *err)
{
	if (ps_cell_is_missing(cell))
		return 0;
	s->cells++;
	if (s->kind != PS_LIST)
		return add_item(s, cell, dialect, room, err);
	for (struct ps_str rest = ps_list_items(cell), item; ps_list_next(&rest, &item);)
		if (add_item(s, item, dialect, room, err) < 0)
			return -1;
	return 0;
}

void
ps_print_share(double share, FILE *out)
{
	double nearest = 100 * PS_MIN(share, 1 - share);

	fprintf(out, "%.*f%%", nearest <= 0 ? 0 : PS_MAX(1, (int)-floor(log10(nearest))),
	        100 * share);
}

static void
print_distinct(const struct ps_column_summary *s, FILE *out)
{
	uint64_t count = PS_MIN(ps_distinct_count(&s->distinct), s->items), unit = 1;

	while (count / unit >= 100)
		unit *= 10;
	if (s->has_dropped)
		fprintf(out, "\tabout %" PRIu64 " distinct", (count + unit / 2) / unit * unit);
	else
		fprintf(out, "\t%zu distinct", s->places.count);
}

/* Those that fit the kind are left out where a range stands for them. */
static void
print_commonest(const struct ps_column_summary *s, bool skips_fitting, FILE *out)
{
	for (size_t i = 0, shown = 0; i < s->places.count && shown < SHOWN_VALUES; i++) {
		const struct ps_value_count *value = &s->values[i];

		if (skips_fitting && value->fits)
			continue;
		fprintf(out, "%s%s (", shown++ ? ", " : "",
		        ps_show(ps_str_of(text_of(s, value))).text);
		ps_print_share(PS_MIN((double)value->count / (double)s->cells, 1), out);
		putc(')', out);
	}
}

static void
print_range(const struct ps_column_summary *s, FILE *out)
{
	char least[PS_NUMBER_SIZE], most[PS_NUMBER_SIZE];

	if (s->times) {
		fprintf(out, "%s to %s", s->first_time + (*s->first_time == 'T'),
		        s->last_time + (*s->last_time == 'T'));
		return;
	}
	ps_format_value(least, s->numbers.least, !s->holds_floats);
	ps_format_value(most, s->numbers.most, !s->holds_floats);
	fprintf(out, "%s to %s, mean %.6g", least, most, s->numbers.mean);
}

void
ps_column_summary_print(struct ps_column_summary *s, uint64_t rows, FILE *out)
{
	uint64_t fitting = s->times + (uint64_t)s->numbers.count;
	bool has_range =
	    fitting > 0 && (holds_numbers(s) || s->times || s->places.count > SHOWN_VALUES);

	putc('\t', out);
	ps_print_share(1 - (double)s->cells / (double)rows, out);
	fputs(" missing", out);
	print_distinct(s, out);
	putc('\t', out);
	if (s->places.count > 0)
		qsort(s->values, s->places.count, sizeof *s->values, compare_counts);
	if (has_range)
		print_range(s, out);
	if (has_range && fitting < s->items)
		fprintf(out, "; %" PRIu64 " not %s: ", s->items - fitting,
		        s->times ? "times" : "numbers");
	print_commonest(s, has_range, out);
}
