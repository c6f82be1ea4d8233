/* Telling LIBSVM lines that start with LABEL:WEIGHT from those that have no label. */
#include "data/lex/str.h"
#include "data/schema/format.h"

enum {
	MOST_LINES = 1024,
	MANY_LINES = 32
};

/* Of the lines' first pairs. */
struct leads {
	size_t lines, zeros, ones, weighted;
	bool is_label;     /* one cannot be an index, or is a class that the line has as one too */
	bool is_unordered; /* one is not below the next index */
};

/* Return false if the line does not start with a pair. */
static bool
note_lead(struct leads *l, struct ps_str lead, struct ps_str rest)
{
	const char *colon = ps_find(lead, ':');
	uint64_t first = 0, index;
	double weight;

	if (!colon || !ps_read_double((struct ps_str){ colon + 1, lead.end }, &weight))
		return false;
	l->lines++;
	l->is_label |= !ps_read_u64((struct ps_str){ lead.text, colon }, &first);
	l->zeros += first == 0;
	l->ones += first == 1;
	l->weighted += weight != 1;
	for (struct ps_str token; ps_next_token(&rest, &token);) {
		if (!(token.end = ps_find(token, ':')) || !ps_read_u64(token, &index))
			continue;
		l->is_label |= first <= 1 && index == first;
		l->is_unordered |= index <= first;
	}
	return true;
}

static int
judge(const struct leads *l, const struct ps_lines *lines, bool any_label, struct ps_error *err)
{
	bool has_two_classes = l->zeros && l->ones && l->zeros + l->ones == l->lines;

	if (l->is_label || !any_label)
		return l->is_label || l->is_unordered || has_two_classes;
	if (!has_two_classes || !l->weighted || l->lines < MANY_LINES)
		return 0;
	return ps_fail(err,
	               "%s: these lines may start with LABEL:WEIGHT or with a feature; start each "
	               "with a label alone, such as 0",
	               ps_lines_name(lines));
}

int
ps_has_label_weights(struct ps_lines *lines, const struct ps_text_options *options,
                     struct ps_error *err)
{
	struct leads l = { 0 };
	struct ps_str line, lead;
	int status = 1;

	lines->hold = true;
	while (!l.is_label && l.lines < MOST_LINES && lines->offset < PS_LONGEST_LINE_MIB << 20 &&
	       (l.lines == 0 || (status = ps_preview_wait(lines, options, err)) > 0) &&
	       (status = ps_lines_next(lines, &line, err)) > 0) {
		line = ps_without_comment(line);
		if (ps_next_token(&line, &lead) && !note_lead(&l, lead, line)) {
			l.is_label |= l.lines > 0 && !options->any_label; /* this line has one */
			break;
		}
	}
	ps_lines_rewind(lines);
	return status < 0 ? -1 : judge(&l, lines, options->any_label, err);
}
