/* The public reader of rows. */
#include <ps/record.h>

#include <stdlib.h>

#include "data/input/split-reader.h"

struct ps_reader {
	struct ps_inputs *inputs;
	struct ps_split_reader *splits;
	struct ps_sparse row;
	int status;
	struct ps_error error;
};

int
ps_reader_open(struct ps_reader **out, const char *path, struct ps_error *err)
{
	struct ps_reader *r = calloc(1, sizeof *r);

	*out = NULL;
	if (!r)
		return ps_fail_memory(err);
	if (ps_inputs_open(&r->inputs, (char *[]){ (char *)path }, 1, NULL, err) < 0 ||
	    ps_split_reader_open(&r->splits, r->inputs,
	                         &(struct ps_split_reader_options){ .parts = 1 }, err) < 0) {
		ps_reader_free(r);
		return -1;
	}
	*out = r;
	return 0;
}

int
ps_reader_next(struct ps_reader *reader, struct ps_record *record, struct ps_error *err)
{
	struct ps_sparse *row = &reader->row;

	ps_sparse_clear(row);
	if (reader->status >= 0)
		reader->status =
		    ps_split_reader_read(reader->splits, row, PS_ROW_LIMIT, &reader->error);
	if (reader->status < 0)
		*err = reader->error;
	if (reader->status > 0)
		*record = (struct ps_record){
			.label = row->labels[0],
			.count = row->entries,
			.keys = row->keys,
			.values = row->values,
			.word = row->row_meta[0].word ? ps_sparse_label(row, 0).word : NULL,
			.weight = row->row_meta[0].weight,
		};
	return reader->status;
}

void
ps_reader_free(struct ps_reader *reader)
{
	if (!reader)
		return;
	ps_split_reader_close(reader->splits);
	ps_inputs_free(reader->inputs);
	ps_sparse_free(&reader->row);
	free(reader);
}
