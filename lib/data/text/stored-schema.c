/* A schema as records and models store it; formats/records.md specifies the bytes. */
#include <math.h>

#include "data/text/formats.h"

enum {
	HAS_HEADER = 1,
	NO_QUOTES = 2,
	HAS_VERSION = 4, /* and all that came with version 2 */
	PLAIN_QUOTES = 8,
	VERSION = 2,
	MIN_COLUMN_SIZE = 10
};

enum {
	HAS_CATEGORIES = 1,
	IS_EMPTY = 2,
	IS_ADDED = 4,
	HAS_DATES = 8,
	HAS_WORDS = 16,
	IS_VECTOR = 32,
	IS_OPTIONAL = 64
};

/* By the numbers that stand for them. */
static const enum ps_kind stored_kinds[PS_KINDS] = { 0,          PS_NUMBER, PS_CATEGORY, PS_WORDS,
	                                             PS_CROSS,   PS_LABEL,  PS_WEIGHT,   PS_ID,
	                                             PS_IGNORED, PS_LIST,   PS_TIME,     PS_OPEN };

/* The keys of the other formats have never changed. */
static bool
has_versions(const struct ps_text_format *format)
{
	return format->family == PS_FAMILY_TABLE || format->family == PS_FAMILY_DOCUMENT;
}

static void
encode_column(const struct ps_column *c, bool is_versioned, struct ps_buffer *out)
{
	uint8_t kind = 0;

	while (stored_kinds[kind] != c->kind)
		kind++;
	ps_put_text(out, c->name);
	ps_put_u8(out, kind);
	ps_put_u32(out, c->number);
	ps_put_u8(out, (uint8_t)c->member_count);
	ps_put(out, c->members, c->member_count * sizeof *c->members);
	if (!is_versioned)
		return;
	ps_put_u8(out, (c->has_categories ? HAS_CATEGORIES : 0) | (c->is_empty ? IS_EMPTY : 0) |
	                   (c->is_added ? IS_ADDED : 0) | (c->has_dates ? HAS_DATES : 0) |
	                   (c->has_words ? HAS_WORDS : 0) | (c->is_vector ? IS_VECTOR : 0) |
	                   (c->is_optional ? IS_OPTIONAL : 0));
	ps_put_u8(out, c->code_length);
	ps_put_f64(out, c->offset);
}

void
ps_schema_encode(const struct ps_schema *s, struct ps_buffer *out)
{
	bool is_versioned;

	if (!s->format || s->format->family == PS_FAMILY_INDEX)
		return;
	is_versioned = has_versions(s->format) && (!s->is_v1 || ps_schema_is_extended(s));
	ps_put_text(out, s->format->name);
	ps_put_u8(out, (uint8_t)s->delimiter);
	ps_put_u8(out, (s->has_header ? HAS_HEADER : 0) | (s->no_quotes ? NO_QUOTES : 0) |
	                   (is_versioned ? HAS_VERSION : 0) |
	                   (s->dialect.has_plain_quotes ? PLAIN_QUOTES : 0));
	ps_put_u8(out, (uint8_t)s->ngrams);
	ps_put_u32(out, s->width);
	if (is_versioned) {
		ps_put_u8(out, s->is_v1 ? 1 : VERSION);
		ps_put_u8(out, (uint8_t)s->dialect.delimiter);
		ps_put_u8(out, s->dialect.decimals);
		ps_put_u8(out, s->dialect.day_order);
	}
	ps_put_u32(out, (uint32_t)s->count);
	for (size_t i = 0; i < s->count; i++)
		encode_column(&s->columns[i], is_versioned, out);
}

/* Features come first, and a cross after the categories that it joins. */
static bool
fits_in(const struct ps_schema *s, const struct ps_column *c)
{
	if (!c->kind || c->number > PS_MAX_COLUMNS || !isfinite(c->offset) ||
	    (c->kind <= PS_CROSS && c > s->columns && c[-1].kind > PS_CROSS))
		return false;
	for (uint32_t i = 0; i < c->member_count; i++)
		if (c->members[i] >= s->count || s->columns[c->members[i]].kind != PS_CATEGORY)
			return false;
	return c->kind == PS_CROSS ? c->member_count >= 2 && c->number == 0
	                           : c->member_count == 0 && (c->number > 0 || c->kind == PS_OPEN ||
	                                                      c->kind == PS_IGNORED);
}

static int
decode_column(struct ps_schema *s, bool is_versioned, struct ps_bytes *in, struct ps_error *err)
{
	char name[PS_LONGEST_NAME + 1] = "";
	struct ps_column *c;
	unsigned kind, flags;

	ps_get_text(in, name, sizeof name);
	if (ps_schema_add(s, ps_str_of(name), PS_IGNORED, 0, err) < 0)
		return -1;
	c = &s->columns[s->count - 1];
	kind = ps_get_u8(in);
	c->kind = stored_kinds[kind < PS_KINDS ? kind : 0];
	c->number = ps_get_u32(in);
	c->member_count = ps_get_u8(in);
	in->failed |= c->member_count > PS_MAX_CROSSED;
	for (uint32_t i = 0; i < c->member_count && !in->failed; i++)
		c->members[i] = ps_get_u32(in);
	flags = is_versioned ? ps_get_u8(in) : 0;
	c->has_categories = flags & HAS_CATEGORIES;
	c->is_empty = flags & IS_EMPTY;
	c->has_dates = flags & HAS_DATES;
	c->has_words = flags & HAS_WORDS;
	c->is_optional = flags & IS_OPTIONAL;
	c->is_vector = flags & IS_VECTOR;
	c->is_added = flags & IS_ADDED;
	c->code_length = is_versioned ? ps_get_u8(in) : 0;
	c->offset = is_versioned ? ps_get_f64(in) : 0;
	in->failed = in->failed || flags >= 2 * IS_OPTIONAL || !fits_in(s, c);
	return 0;
}

/* Return the version. */
static unsigned
decode_dialect(struct ps_dialect *dialect, struct ps_bytes *in)
{
	unsigned version = ps_get_u8(in);

	dialect->delimiter = (char)ps_get_u8(in);
	dialect->decimals = ps_get_u8(in);
	dialect->day_order = ps_get_u8(in);
	in->failed |=
	    version == 0 || (version <= VERSION && (dialect->decimals > PS_DECIMAL_COMMA ||
	                                            dialect->day_order > PS_MONTH_FIRST));
	return version;
}

int
ps_schema_decode(struct ps_schema *s, struct ps_bytes in, struct ps_error *err)
{
	char name[32] = "";
	unsigned flags, version;

	ps_schema_free(s);
	s->format = &ps_libsvm_format;
	if (in.size == 0)
		return 0;
	ps_get_text(&in, name, sizeof name);
	s->delimiter = (char)ps_get_u8(&in);
	flags = ps_get_u8(&in);
	s->has_header = flags & HAS_HEADER;
	s->no_quotes = flags & NO_QUOTES;
	s->dialect.has_plain_quotes = flags & PLAIN_QUOTES;
	s->ngrams = ps_get_u8(&in);
	s->width = ps_get_u32(&in);
	version = flags & HAS_VERSION ? decode_dialect(&s->dialect, &in) : 1;
	if (!in.failed && (!ps_format_named(name) || ps_format_named(name)->stored_as ||
	                   flags >= 2 * PLAIN_QUOTES || version > VERSION))
		return ps_fail(err, "this schema of format %s needs a newer program", name);
	s->is_v1 = version == 1;
	for (uint32_t left = ps_get_count(&in, MIN_COLUMN_SIZE); left > 0 && !in.failed; left--)
		if (decode_column(s, flags & HAS_VERSION, &in, err) < 0)
			return -1;
	if (!ps_bytes_done(&in) || s->ngrams > PS_MAX_NGRAMS)
		return ps_fail(err, "damaged: the schema cannot be read");
	s->format = ps_format_named(name);
	s->is_v1 = s->is_v1 && has_versions(s->format);
	return ps_schema_index(s, err);
}
