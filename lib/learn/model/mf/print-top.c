/* ps-eval --top: each user's best items, or the items that are most like one. */
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"
#include "data/feature/cell.h"
#include "learn/model/mf/mf.h"
#include "learn/model/mf/recommender.h"
#include "learn/score/evaluation.h"

struct printer {
	const struct ps_evaluation *evaluation;
	struct ps_recommender recommender;
	struct ps_pairs seen; /* or the item of --similar, as its only user */
};

/* The loss makes predictions of the scores; without one they are printed as they are. */
static int
print_items(const struct printer *p, size_t user, const struct ps_top_items *top,
            const struct ps_loss *loss, struct ps_error *err)
{
	FILE *out = p->evaluation->out;

	flockfile(out);
	for (const struct ps_scored_item *at = top->best; at < top->best + top->count; at++) {
		char text[PS_NUMBER_SIZE];
		double prediction;

		ps_prediction(loss, &at->score, 1, &prediction);
		ps_id_print(&p->seen.users, user, out);
		putc_unlocked('\t', out);
		ps_id_print(&p->recommender.items, at->item, out);
		putc_unlocked('\t', out);
		fwrite(text, 1, ps_format_float(text, (float)prediction), out);
		putc_unlocked('\n', out);
	}
	funlockfile(out);
	return ferror(out) ? ps_fail_errno(err, "writing the items") : 0;
}

static int
print_answer(void *printer, size_t user, const struct ps_item_query *answer, struct ps_error *err)
{
	const struct printer *p = printer;

	return print_items(p, user, &answer->top, p->evaluation->scorer.model.config.loss, err);
}

/* The name is hashed as a cell of the field's column would be. */
static int
add_named(struct printer *p, enum ps_pair_field field, const char *name, struct ps_error *err)
{
	const struct ps_schema *schema = ps_inputs_schema(p->evaluation->inputs);
	uint64_t key;

	if (schema->fields < PS_MF_FIELDS)
		return ps_fail(err, "the model's config names no columns of users and items");
	if (ps_category_key(schema, field, name, &key, err) < 0)
		return -1;
	return ps_pairs_add_user(&p->seen, ps_position(key), name, err);
}

/* With a user named, no input means none, and not standard input. */
static int
print_best(struct printer *p, struct ps_error *err)
{
	const struct ps_eval_options *o = p->evaluation->options;
	struct ps_inputs *inputs = p->evaluation->inputs;

	if ((o->user && add_named(p, PS_USER_FIELD, o->user, err) < 0) ||
	    ((!o->user || o->input_count) && ps_pairs_read(&p->seen, inputs, true, err) < 0))
		return -1;
	if (p->seen.users.count == 0)
		return ps_fail(err, "%s: no users to find items for", ps_inputs_name(inputs));
	return ps_recommend(&p->recommender, &p->seen, o->top, print_answer, p, err);
}

static int
print_similar(struct printer *p, struct ps_error *err)
{
	const struct ps_eval_options *o = p->evaluation->options;
	const struct ps_recommender *r = &p->recommender;
	const struct ps_shown shown = ps_show(ps_str_of(o->similar));
	struct ps_top_items top = { .room = PS_MIN(o->top, r->items.count) };
	size_t item;
	int status;

	if (add_named(p, PS_ITEM_FIELD, o->similar, err) < 0)
		return -1;
	if ((item = ps_id_list_find(&r->items, ps_id_positions(&p->seen.users)[0])) ==
	    r->items.count)
		return ps_fail(err,
		               "--similar \"%s\": unknown item: the model has none of that name",
		               shown.text);
	if (!(top.best = calloc(top.room, sizeof *top.best)))
		return ps_fail_memory(err);
	status = ps_item_index_similar(&r->index, item, &top)
	             ? print_items(p, 0, &top, NULL, err)
	             : ps_fail(err, "--similar \"%s\": the model has learned nothing of this item",
	                       shown.text);
	free(top.best);
	return status;
}

int
ps_mf_print_top(struct ps_evaluation *e, struct ps_error *err)
{
	struct printer p = { .evaluation = e };
	int status = ps_recommender_open(&p.recommender, &e->scorer, err);

	if (status == 0)
		status = (e->options->similar ? print_similar : print_best)(&p, err);
	ps_recommender_close(&p.recommender);
	ps_pairs_free(&p.seen);
	return status;
}
