/* ps-eval --vectors: the users and the items as matrices, whose product ranks as the model does. */
#include <stdlib.h>

#include "base/util.h"
#include "io/npy.h"
#include "io/output-dir.h"
#include "learn/model/mf/mf.h"
#include "learn/model/mf/names.h"
#include "learn/model/mf/recommender.h"

enum {
	ROWS_AT_ONCE = 4096
};

/* By field: a matrix, then its rows' names. */
static const char *const file_names[] = { "users.npy", "users.txt", "items.npy", "items.txt" };

struct writer {
	const struct ps_scorer *scorer;
	const struct ps_factors *factors;
	struct ps_id_list ids[PS_MF_FIELDS];
	struct ps_buffer unlisted; /* positions of table w that are in neither list */
	float *rows;
	struct ps_output_dir *folder;
};

static int
note_unlisted(void *writer, const uint64_t *keys, size_t count, const float *rows)
{
	struct writer *w = writer;
	const struct ps_id_list *users = &w->ids[PS_USER_FIELD], *items = &w->ids[PS_ITEM_FIELD];

	(void)rows;
	for (size_t i = 0; i < count; i++)
		if (ps_id_list_find(users, ps_position(keys[i])) == users->count &&
		    ps_id_list_find(items, ps_position(keys[i])) == items->count)
			ps_put_u64(&w->unlisted, ps_position(keys[i]));
	return 0;
}

/* A user without a name is known only by its row.  Those of other columns were never trained. */
static int
add_unnamed_users(struct writer *w, struct ps_error *err)
{
	struct ps_id_list *users = &w->ids[PS_USER_FIELD];
	const uint64_t *positions = (void *)w->unlisted.data;
	size_t total = w->unlisted.size / sizeof *positions, width = 1 + w->factors->count;

	if (w->unlisted.failed)
		return ps_fail_memory(err);
	for (size_t first = 0; first < total; first += ROWS_AT_ONCE) {
		size_t count = PS_MIN(total - first, ROWS_AT_ONCE);

		if (ps_mf_fetch(w->scorer, positions + first, count, w->rows, err) < 0)
			return -1;
		for (size_t i = 0; i < count; i++)
			if (!ps_row_is_zero(w->rows + i * width, width) &&
			    ps_id_list_add(users, positions[first + i], "", err) < 0)
				return -1;
	}
	return ps_id_list_sort(users, err);
}

static int
list_ids(struct writer *w, struct ps_error *err)
{
	const struct ps_scorer *s = w->scorer;

	if (ps_names_load(&w->ids[PS_USER_FIELD], s, PS_USER_FIELD, err) < 0 ||
	    ps_names_load(&w->ids[PS_ITEM_FIELD], s, PS_ITEM_FIELD, err) < 0 ||
	    ps_scorer_scan(s, ps_mf_table_w(&s->model.config), note_unlisted, w, err) < 0)
		return -1;
	return add_unnamed_users(w, err);
}

/* An item's bias moves behind its factors.  A user's is the same for every item, so a 1 replaces
 * it. */
static void
arrange_row(const struct ps_factors *f, enum ps_pair_field field, float *row)
{
	float last = field == PS_ITEM_FIELD ? row[0] : 1;
	float scale = field == PS_ITEM_FIELD ? 1 : f->pair_scale;

	for (size_t k = 0; k < f->count; k++)
		row[k] = scale * row[k + 1];
	row[f->count] = last;
}

static int
write_matrix(struct writer *w, enum ps_pair_field field, struct ps_output *out,
             struct ps_error *err)
{
	const struct ps_id_list *ids = &w->ids[field];
	size_t width = 1 + w->factors->count;

	if (ps_npy_write_header(out, ids->count, width, err) < 0)
		return -1;
	for (size_t first = 0; first < ids->count; first += ROWS_AT_ONCE) {
		size_t count = PS_MIN(ids->count - first, ROWS_AT_ONCE);

		if (ps_mf_fetch(w->scorer, ps_id_positions(ids) + first, count, w->rows, err) < 0)
			return -1;
		for (size_t i = 0; i < count; i++)
			arrange_row(w->factors, field, w->rows + i * width);
		if (!ps_all_finite(w->rows, count * width))
			return ps_fail(err, "the model's weights are not all finite");
		if (ps_output_write(out, w->rows, count * width * sizeof *w->rows, err) < 0)
			return -1;
	}
	return 0;
}

static int
write_names(const struct ps_id_list *ids, struct ps_output *out, struct ps_error *err)
{
	char *text = NULL;
	size_t size = 0;
	FILE *lines = open_memstream(&text, &size);
	int status;

	if (!lines)
		return ps_fail_memory(err);
	for (size_t i = 0; i < ids->count; i++) {
		ps_id_print(ids, i, lines);
		putc('\n', lines);
	}
	status = ferror(lines);
	status = fclose(lines) != 0 || status || !text ? ps_fail_memory(err)
	                                               : ps_output_write(out, text, size, err);
	free(text);
	return status;
}

static int
write_files(struct writer *w, const char *path, struct ps_error *err)
{
	if (!(w->rows = calloc(ROWS_AT_ONCE, (1 + w->factors->count) * sizeof *w->rows)))
		return ps_fail_memory(err);
	if (ps_output_dir_open(&w->folder, path, file_names, PS_COUNT(file_names), true, err) < 0 ||
	    list_ids(w, err) < 0)
		return -1;
	for (size_t field = 0; field < PS_MF_FIELDS; field++)
		if (write_matrix(w, field, ps_output_dir_file(w->folder, 2 * field), err) < 0 ||
		    write_names(&w->ids[field], ps_output_dir_file(w->folder, 2 * field + 1), err) <
		        0)
			return -1;
	return ps_output_dir_commit(w->folder, err);
}

int
ps_mf_write_vectors(const struct ps_scorer *scorer, const char *path, struct ps_error *err)
{
	struct writer w = { scorer, .factors = ps_factors_of(&scorer->model.config) };
	int status = write_files(&w, path, err);

	ps_output_dir_free(w.folder);
	for (size_t field = 0; field < PS_MF_FIELDS; field++)
		ps_id_list_free(&w.ids[field]);
	ps_buffer_free(&w.unlisted);
	free(w.rows);
	return status;
}
