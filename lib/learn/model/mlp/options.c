#include "learn/model/mlp/options.h"

#include <inttypes.h>

#include "base/util.h"
#include "learn/core/scales.h"
#include "learn/step/trainer.h"

enum {
	USUAL_UNITS = 128,
	USUAL_BATCH = 64,
	USUAL_STEPS = 16,
	SPARSE_INPUTS = 300, /* what a sparse row's entries are taken to weigh as */
	MOST_ROUND_ROWS = 1000000,
	BYTE_SPREAD = 256
};

uint32_t
ps_plan_batch(const struct ps_train_options *o)
{
	return o->batch ? o->batch : USUAL_BATCH;
}

uint32_t
ps_plan_steps(const struct ps_train_options *o, const struct ps_model_config *notes)
{
	if (!notes->mlp.update->find_push)
		return 1;
	return o->plan.local_steps ? o->plan.local_steps : USUAL_STEPS;
}

static bool
is_named(const struct ps_solver *solver, const char *name)
{
	return strcmp(solver->name, name) == 0;
}

/* 0 for a solver that cannot train a network. */
static float
usual_rate(const struct ps_solver *solver, const struct ps_model_type *learner)
{
	if (is_named(solver, "adam"))
		return learner->factors ? 0.0007F : 0.001F;
	if (is_named(solver, "adagrad"))
		return learner->factors ? 0.007F : 0.02F;
	return is_named(solver, "sgd") ? 0.02F : 0;
}

static int
check_update(const struct ps_train_options *o, const struct ps_update_rule *update,
             struct ps_error *err)
{
	uint64_t steps = o->plan.local_steps ? o->plan.local_steps : USUAL_STEPS;

	if (!update->find_push && o->plan.local_steps)
		return ps_fail_usage(err, "--local-steps does not apply to --update gradient");
	if (update == ps_update_rule_named("average") && o->staleness)
		return ps_fail_usage(err, "--staleness above 0 does not apply to --update average");
	if (update->find_push && steps * ps_plan_batch(o) > MOST_ROUND_ROWS)
		return ps_fail_usage(err, "--batch times --local-steps may be at most %d",
		                     MOST_ROUND_ROWS);
	return 0;
}

static int
check_against_model(const struct ps_plan *plan, const struct ps_mlp *mlp, struct ps_error *err)
{
	if (plan->depth && (plan->depth != mlp->depth ||
	                    memcmp(plan->hidden, mlp->hidden, sizeof mlp->hidden) != 0))
		return ps_fail_usage(err, "--hidden: the model of --init has other layers");
	if (plan->activation && (strcmp(plan->activation, "tanh") == 0) != mlp->is_tanh)
		return ps_fail_usage(err, "--activation: the model of --init has the other");
	return 0;
}

int
ps_plan_check(const struct ps_train_options *o, const struct ps_model_config *notes,
              struct ps_error *err)
{
	const struct ps_plan *plan = &o->plan;
	const struct ps_update_rule *update = plan->update;
	const struct ps_model_type *learner = notes ? notes->learner : o->learner;

	if (o->init && !notes)
		return 0;
	if (o->shuffle && plan->no_shuffle)
		return ps_fail_usage(err, "--shuffle and --no-shuffle contradict each other");
	if (!learner || !learner->is_network)
		return plan->given
		           ? ps_fail_usage(err, "--%s applies only to --model mlp and deepfm",
		                           plan->given)
		           : 0;
	if (o->solver && usual_rate(o->solver, learner) == 0)
		return ps_fail_usage(err,
		                     "--solver %s does not apply to --model %s; expected adam, "
		                     "adagrad or sgd",
		                     o->solver->name, learner->name);
	if (o->no_bias || !isnan(o->tuning.l1))
		return ps_fail_usage(err, "%s does not apply to --model %s",
		                     o->no_bias ? "--no-bias" : "--l1", learner->name);
	if (notes && check_against_model(plan, &notes->mlp, err) < 0)
		return -1;
	if (!update)
		update = notes ? notes->mlp.update : ps_update_rule_named("gradient");
	return check_update(o, update, err);
}

void
ps_plan_print(const struct ps_plan *plan, FILE *out)
{
	for (uint32_t l = 0; l < plan->depth; l++)
		fprintf(out, "%s%" PRIu32 "%s", l ? "" : "--hidden ", plan->hidden[l],
		        l + 1 < plan->depth ? "," : "\n");
	if (plan->activation)
		fprintf(out, "--activation %s\n", plan->activation);
	if (plan->has_dropout)
		fprintf(out, "--dropout %g\n", plan->dropout);
	if (plan->update)
		fprintf(out, "--update %s\n", plan->update->name);
	if (plan->local_steps)
		fprintf(out, "--local-steps %" PRIu32 "\n", plan->local_steps);
	if (plan->schedule.kind != PS_CONSTANT)
		fprintf(out, "--schedule %s:%.0f\n", ps_schedule_name(plan->schedule.kind),
		        plan->schedule.steps);
	if (plan->no_shuffle)
		fputs("--no-shuffle on\n", out);
}

/* The range of a byte is known without reading any, and an image's pixels should share a scale. */
static int
scale_bytes(struct ps_trainer *t, uint32_t width, struct ps_model_config *notes,
            struct ps_error *err)
{
	struct ps_span span = { 0 };
	int status = ps_dense_keys_set(&span, 1, width);

	ps_buffer_clear(&t->scales);
	for (uint32_t i = 0; i < span.count; i++)
		ps_put(&t->scales, &(struct ps_scale){ span.positions[i], .spread = BYTE_SPREAD },
		       sizeof(struct ps_scale));
	ps_span_free(&span);
	notes->scales = ps_buffer_bytes(&t->scales);
	return status < 0 || t->scales.failed ? ps_fail_memory(err) : 0;
}

static uint32_t
count_inputs(const struct ps_trainer *t, struct ps_dense_shape shape)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);

	if (shape.width)
		return shape.width;
	return schema->fields > 1 ? schema->fields : SPARSE_INPUTS;
}

int
ps_plan_draw(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	struct ps_mlp *mlp = &notes->mlp;
	struct ps_dense_shape shape = t->profile.shape;

	*mlp = (struct ps_mlp){ 1, { USUAL_UNITS }, .score_scale = 1, .seed = o->seed };
	if (o->plan.depth) {
		mlp->depth = o->plan.depth;
		memcpy(mlp->hidden, o->plan.hidden, sizeof mlp->hidden);
	}
	mlp->is_tanh = o->plan.activation && strcmp(o->plan.activation, "tanh") == 0;
	if (notes->factors.count) { /* the embeddings have settled the rest */
		mlp->score_scale = notes->factors.scale;
		mlp->first_init = notes->factors.init;
		return 0;
	}
	mlp->first_init = sqrtf(3 / (float)count_inputs(t, shape));
	if (o->no_scaling)
		return 0;
	if (!notes->classes.count)
		ps_scale_labels(&t->profile, true, &mlp->centre, &mlp->score_scale);
	if (!shape.width || shape.cell_size != 1)
		return ps_trainer_choose_scales(t, notes, err);
	return scale_bytes(t, shape.width, notes, err);
}

void
ps_plan_apply(const struct ps_train_options *o, struct ps_model_config *notes)
{
	const struct ps_update_rule *update = o->plan.update ? o->plan.update : notes->mlp.update;
	const struct ps_solver *solver = o->solver ? o->solver : notes->solver;

	update = update ? update : ps_update_rule_named("gradient");
	solver = solver ? solver : ps_solver_named("adam");
	if (!notes->mlp.update || update != notes->mlp.update || solver != notes->solver)
		notes->tuning.rate = usual_rate(solver, notes->learner) * update->rate_factor;
	notes->mlp.update = update;
	notes->solver = solver;
	if (o->plan.has_dropout)
		notes->mlp.dropout = o->plan.dropout;
}

const char *
ps_plan_shard_rule(const struct ps_model_config *notes)
{
	if (notes->mlp.update->find_push)
		return "add";
	return is_named(notes->solver, "sgd") ? "sgdm" : notes->solver->name;
}
