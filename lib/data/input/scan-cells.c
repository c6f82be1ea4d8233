/* Giving every cell of a table's inputs to its statistics. */
#include "data/input/private.h"
#include "data/profile/table-stats.h"
#include "data/record/frames.h"

/* err has the cause, without the place. */
static int
skip_bad_row(struct ps_inputs *in, const struct ps_parser *p, struct ps_error *err)
{
	struct ps_origin origin = ps_parser_origin(p);

	if (p->is_lost || in->skipped.count >= in->text.most_bad)
		return ps_inputs_fail_at(in, &origin, err);
	ps_inputs_count_skipped(in, &origin, err);
	return 0;
}

static int
scan_rows(struct ps_inputs *in, struct ps_parser *p, struct ps_stream *stream, struct ps_error *err)
{
	int status = ps_peek_records(stream, err);
	struct ps_str row;

	if (status > 0)
		return ps_fail(err, "%s: records cannot be described together with text",
		               ps_stream_name(stream));
	if (status == 0)
		status = ps_parser_start(p, stream, err);
	p->stats->file->dialect = p->dialect;
	while (status > 0 && (status = ps_parser_next(p, &row, err)) > 0) {
		int found = p->format->sample(p, row, err);

		if ((found < 0 && skip_bad_row(in, p, err) < 0) ||
		    (found > 0 && ps_table_stats_end_row(p->stats, err) < 0))
			return -1;
	}
	return status < 0 ? -1 : ps_table_stats_flush(p->stats, err);
}

int
ps_inputs_scan_cells(struct ps_inputs *in, struct ps_table_stats *stats, struct ps_error *err)
{
	struct ps_parser p = { .schema = &in->schema, .options = &in->text, .stats = stats };
	struct ps_file_stats file = { 0 };
	int status = 0;

	stats->file = &file;
	for (uint32_t i = 0; status == 0 && i < in->files.count; i++) {
		struct ps_stream *stream;

		p.split = PS_WHOLE_FILE(i);
		if ((status = ps_inputs_open_file(in, i, false, NULL, &stream, err)) == 0)
			status = scan_rows(in, &p, stream, err);
		ps_parser_reset(&p);
		ps_stream_close(stream);
	}
	ps_parser_free(&p);
	stats->file = NULL;
	return status;
}
