/* What all formats do with a struct ps_parser. */
#include "data/schema/format.h"

int
ps_preview_wait(struct ps_parser *p, struct ps_error *err)
{
	int64_t until_us = p->options->sample_until_us;

	return until_us ? ps_lines_wait(&p->lines, until_us, err) : 1;
}

int
ps_parser_seek(struct ps_parser *p, struct ps_error *err)
{
	uint64_t start = p->split.start, stop = p->split.stop;

	return start > 0 || stop != UINT64_MAX ? ps_lines_seek(&p->lines, start, stop, err) : 0;
}

int
ps_parser_next(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	int status;

	if (p->format->next)
		return p->format->next(p, row, err);
	status = ps_lines_next(&p->lines, row, err);
	p->line = p->lines.number;
	return status;
}

struct ps_dialect
ps_typed_dialect(const struct ps_parser *p)
{
	const struct ps_schema *s = p->schema;
	struct ps_dialect_votes votes =
	    s->votes ? s->votes[p->split.input].votes : (struct ps_dialect_votes){ 0 };

	votes.points = 1;
	return ps_dialect_of(',', &votes, &s->dialect);
}

struct ps_origin
ps_parser_origin(const struct ps_parser *p)
{
	return (struct ps_origin){ p->split.input,
		                   p->format && p->format->cut ? PS_NUMBERED_ROW : 0,
		                   p->lines.first, p->line };
}

void
ps_parser_reset(struct ps_parser *p)
{
	if (p->state)
		p->format->free(p->state);
	p->state = NULL;
}

void
ps_parser_free(struct ps_parser *p)
{
	ps_parser_reset(p);
	ps_lines_free(&p->lines);
	ps_buffer_free(&p->clean);
	ps_buffer_free(&p->folded);
	ps_buffer_free(&p->words);
}

int
ps_parser_fail_at(const struct ps_parser *p, struct ps_error *err)
{
	struct ps_origin origin = ps_parser_origin(p);

	return ps_fail_at_origin(ps_lines_name(&p->lines), &origin, err);
}
