#include "learn/core/config.h"

#include <math.h>

#include "learn/core/model-type.h"
#include "learn/core/scales.h"

enum {
	VERSION = 1,
	NAME_ROOM = 64
};

enum tag {
	TAG_MODEL = 1,
	TAG_LOSS,
	TAG_CLASSES,
	TAG_SOLVER,
	TAG_NO_BIAS,
	TAG_WORDS,
	TAG_SCHEMA,
	TAG_SCALES,
	TAG_SKETCH,
	TAG_NETWORK,
	TAG_LDA,
	TAG_FACTORS = 12,
	TAG_LIMIT,
	FIRST_OPTIONAL_TAG = 0x8000 /* a reader may skip these, but must understand those below */
};

enum {
	TAG_BOUNDS = FIRST_OPTIONAL_TAG + 1,
	TAG_JOB,
	TAG_GRADIENT_UNIT
};

/* Return where the field's length goes. */
static size_t
begin_field(struct ps_buffer *out, uint32_t tag)
{
	ps_put_u32(out, tag);
	ps_put_u32(out, 0);
	return out->size - sizeof(uint32_t);
}

static void
end_field(struct ps_buffer *out, size_t length_at)
{
	if (!out->failed)
		ps_patch_u32(out, length_at, (uint32_t)(out->size - length_at - sizeof(uint32_t)));
}

static void
put_classes(struct ps_buffer *out, const struct ps_classes *classes, bool words)
{
	size_t field;

	if (words ? classes->count == classes->numbers : classes->numbers == 0)
		return;
	field = begin_field(out, words ? TAG_WORDS : TAG_CLASSES);
	ps_classes_encode(classes, words, out);
	end_field(out, field);
}

static void
put_bytes(struct ps_buffer *out, uint32_t tag, struct ps_bytes bytes)
{
	if (bytes.size == 0)
		return;
	ps_put_u32(out, tag);
	ps_put_blob(out, bytes.data, bytes.size);
}

static void
put_training(struct ps_buffer *out, const struct ps_model_config *notes)
{
	size_t field = begin_field(out, TAG_LOSS);

	ps_put_text(out, notes->loss->name);
	end_field(out, field);
	put_classes(out, &notes->classes, false);
	field = begin_field(out, TAG_SOLVER);
	ps_put_text(out, notes->solver->name);
	ps_put_f32(out, notes->tuning.rate);
	ps_put_f32(out, notes->tuning.l1);
	ps_put_f32(out, notes->tuning.l2);
	end_field(out, field);
	if (!notes->has_bias)
		begin_field(out, TAG_NO_BIAS);
	put_classes(out, &notes->classes, true);
}

static void
put_sketch(struct ps_buffer *out, const struct ps_sketch *sketch)
{
	size_t field = begin_field(out, TAG_SKETCH);

	ps_put_u32(out, sketch->width);
	ps_put_u32(out, sketch->depth);
	ps_put_u64(out, sketch->seed);
	end_field(out, field);
}

static void
put_job(struct ps_buffer *out, const struct ps_job_config *job)
{
	size_t field;

	if (!job->passes && !job->is_fitted && !job->is_grouped && job->weight_unit == 0)
		return;
	field = begin_field(out, TAG_JOB);
	ps_put_u32(out, job->passes);
	ps_put_u8(out, job->is_fitted);
	ps_put_u8(out, job->is_grouped);
	ps_put_f32(out, job->weight_unit);
	end_field(out, field);
}

static float
get_positive(struct ps_bytes *in)
{
	float value = ps_get_f32(in);

	in->failed |= !(value > 0 && isfinite(value));
	return value;
}

static void
get_job(struct ps_bytes *in, struct ps_job_config *job)
{
	job->passes = ps_get_u32(in);
	job->is_fitted = ps_get_u8(in);
	job->is_grouped = ps_get_u8(in);
	job->weight_unit = ps_get_f32(in);
	in->failed |= !(job->weight_unit >= 0 && isfinite(job->weight_unit));
}

int
ps_config_encode(const struct ps_model_config *notes, struct ps_buffer *out, struct ps_error *err)
{
	size_t field;

	ps_put_u32(out, VERSION);
	field = begin_field(out, TAG_MODEL);
	ps_put_text(out, notes->learner->name);
	end_field(out, field);
	if (notes->solver)
		put_training(out, notes);
	put_bytes(out, TAG_SCHEMA, notes->schema);
	put_bytes(out, TAG_SCALES, notes->scales);
	if (ps_notes_are_sketch(notes))
		put_sketch(out, &notes->sketch);
	if (notes->mlp.depth) {
		field = begin_field(out, TAG_NETWORK);
		ps_mlp_encode(&notes->mlp, out);
		end_field(out, field);
	}
	if (notes->lda.topics) {
		field = begin_field(out, TAG_LDA);
		ps_lda_encode(&notes->lda, out);
		end_field(out, field);
	}
	if (notes->factors.count) {
		field = begin_field(out, TAG_FACTORS);
		ps_factors_encode(&notes->factors, out);
		end_field(out, field);
	}
	if (notes->limit > 0)
		put_bytes(out, TAG_LIMIT, ps_bytes_of(&notes->limit, sizeof notes->limit));
	if (ps_is_bounded(notes->bounds)) {
		field = begin_field(out, TAG_BOUNDS);
		ps_bounds_put(out, notes->bounds);
		end_field(out, field);
	}
	put_job(out, &notes->job);
	if (notes->gradient_unit > 0)
		put_bytes(out, TAG_GRADIENT_UNIT,
		          ps_bytes_of(&notes->gradient_unit, sizeof(float)));
	return out->failed ? ps_fail_memory(err) : 0;
}

static int
fail_damaged(struct ps_error *err)
{
	return ps_fail(err, "the model's notes are damaged");
}

/* Return false for a tag or a name that this version does not know. */
static bool
decode_field(struct ps_model_config *notes, uint32_t tag, struct ps_bytes *in, char name[NAME_ROOM])
{
	if (tag == TAG_MODEL || tag == TAG_LOSS || tag == TAG_SOLVER)
		ps_get_text(in, name, NAME_ROOM);
	if (in->failed)
		return true;
	switch (tag) {
	case TAG_MODEL:
		notes->learner = ps_model_type_named(name);
		return notes->learner != NULL;
	case TAG_LOSS:
		notes->loss = ps_loss_named(name);
		return notes->loss != NULL;
	case TAG_CLASSES:
	case TAG_WORDS:
		ps_classes_decode(&notes->classes, tag == TAG_WORDS, in);
		return true;
	case TAG_SOLVER:
		notes->solver = ps_solver_named(name);
		notes->tuning.rate = ps_get_f32(in);
		notes->tuning.l1 = ps_get_f32(in);
		notes->tuning.l2 = ps_get_f32(in);
		return notes->solver != NULL;
	case TAG_NETWORK:
		return ps_mlp_decode(&notes->mlp, in);
	case TAG_FACTORS:
		ps_factors_decode(&notes->factors, in);
		return true;
	case TAG_BOUNDS:
		notes->bounds = ps_bounds_get(in);
		return true;
	case TAG_LIMIT:
		notes->limit = get_positive(in);
		return true;
	case TAG_GRADIENT_UNIT:
		notes->gradient_unit = get_positive(in);
		return true;
	case TAG_JOB:
		get_job(in, &notes->job);
		return true;
	case TAG_NO_BIAS:
		notes->has_bias = false;
		return true;
	case TAG_SCHEMA:
	case TAG_SCALES:
		*(tag == TAG_SCHEMA ? &notes->schema : &notes->scales) = *in;
		in->at = in->size;
		return true;
	case TAG_LDA:
		ps_lda_decode(&notes->lda, in);
		return true;
	case TAG_SKETCH:
		notes->sketch.width = ps_get_u32(in);
		notes->sketch.depth = ps_get_u32(in);
		notes->sketch.seed = ps_get_u64(in);
		return true;
	default:
		in->at = in->size;
		return tag >= FIRST_OPTIONAL_TAG;
	}
}

static bool
is_whole(const struct ps_model_config *notes)
{
	const struct ps_tuning *t = &notes->tuning;

	if (notes->learner == &ps_lda_model || notes->lda.topics)
		return notes->learner == &ps_lda_model && notes->lda.topics && !notes->solver &&
		       !notes->loss && !notes->classes.count && !notes->scales.size &&
		       !notes->mlp.depth && !ps_notes_are_sketch(notes);
	if (notes->learner == &ps_sketch_model)
		return ps_notes_are_sketch(notes) && !notes->solver && !notes->scales.size &&
		       notes->sketch.depth > 0 && notes->sketch.depth <= PS_SKETCH_DEEPEST;
	if (!notes->learner || ps_notes_are_sketch(notes) || !notes->loss || !notes->solver ||
	    !ps_scales_are_sound(notes->scales))
		return false;
	if (notes->learner->is_network != (notes->mlp.depth > 0) ||
	    (notes->mlp.depth && (notes->solver->method || !notes->has_bias)))
		return false;
	if (!(t->rate > 0 && t->l1 >= 0 && t->l2 >= 0 && isfinite(t->rate + t->l1 + t->l2)))
		return false;
	if (notes->loss->target == PS_TARGET_ANY_CLASSES)
		return notes->classes.count >= 2;
	return notes->classes.count == (notes->loss->target == PS_TARGET_NUMBER ? 0 : 2);
}

int
ps_config_decode(struct ps_model_config *notes, struct ps_bytes in, struct ps_error *err)
{
	uint32_t version = ps_get_u32(&in), previous = 0;

	if (in.size == 0)
		return ps_fail(err, "these are bare tables, with no notes to say how they predict; "
		                    "ps-worker writes a model that has them");
	if (!in.failed && version != VERSION)
		return ps_fail(err, "the model's notes have version %u; this program reads %d",
		               version, VERSION);
	*notes = (struct ps_model_config){ .has_bias = true };
	while (!in.failed && in.at < in.size) {
		uint32_t tag = ps_get_u32(&in);
		struct ps_bytes field = ps_get_blob(&in);
		char name[NAME_ROOM] = "";

		if (in.failed || tag <= previous)
			return fail_damaged(err);
		if (!decode_field(notes, tag, &field, name))
			return ps_fail(
			    err, "the model needs a later version of this program, for note %u%s%s",
			    tag, name[0] ? ": " : "", name);
		if (!ps_bytes_done(&field))
			return fail_damaged(err);
		previous = tag;
	}
	return !in.failed && is_whole(notes) && ps_factors_suit(notes) ? 0 : fail_damaged(err);
}
