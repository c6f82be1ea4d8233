/* Finding the loss and the classes in the labels. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "learn/tune/tune.h"

enum {
	FEW = 20,     /* whole numbers, that are classes */
	VERY_FEW = 5, /* and are so even if they seldom repeat */
};

#define DENSE 1.1 /* the span of whole numbers over their count, if they may number classes */

struct discovery {
	struct ps_trainer *trainer;
	struct ps_classes *classes;
	bool are_too_many;
};

static struct ps_label
number(double value)
{
	return (struct ps_label){ value, "" };
}

static int
add_labels(void *context, const struct ps_sparse *rows, struct ps_error *err)
{
	struct discovery *d = context;

	for (size_t i = 0; i < rows->rows && !d->are_too_many; i++) {
		struct ps_label label = ps_sparse_label(rows, i);

		if (ps_require_label(label, err) < 0)
			return ps_inputs_fail_at(d->trainer->inputs, &rows->origins[i], err);
		d->are_too_many = !ps_classes_add(d->classes, label);
	}
	return ps_job_check(d->trainer->client, err) < 0 ? -1 : d->are_too_many;
}

/* Take in every worker's labels. */
static int
gather_labels(struct discovery *d, struct ps_error *err)
{
	struct ps_buffer mine = { 0 };
	struct ps_bytes all;
	int status;

	ps_put_u8(&mine, d->are_too_many);
	ps_classes_encode(d->classes, false, &mine);
	ps_classes_encode(d->classes, true, &mine);
	status = ps_trainer_gather(d->trainer, &mine, &all, err);
	while (status == 0 && all.at < all.size) {
		struct ps_bytes in = ps_get_blob(&all);
		struct ps_classes theirs = { 0 };

		d->are_too_many |= ps_get_u8(&in) != 0;
		ps_classes_decode(&theirs, false, &in);
		ps_classes_decode(&theirs, true, &in);
		if (all.failed || !ps_bytes_done(&in))
			return ps_fail(err, "another worker sent a damaged list of labels");
		for (uint32_t i = 0; i < theirs.count; i++)
			d->are_too_many |= !ps_classes_add(d->classes, ps_class_label(&theirs, i));
	}
	return status;
}

/* Whether the profile shows both of 0 and 1, or of -1 and 1, and no other, in no special order. */
static bool
shows_binary_labels(const struct ps_input_profile *p)
{
	return p->distinct_labels == 2 && !(p->flags & (PS_PROFILE_GROUPED | PS_PROFILE_WORDS)) &&
	       p->labels.most == 1 && (p->labels.least == 0 || p->labels.least == -1);
}

static int
find_labels(struct discovery *d, struct ps_error *err)
{
	struct ps_trainer *t = d->trainer;
	const struct ps_job_info *job = ps_job_info(t->client);
	const struct ps_loss *loss = t->options->loss;
	struct ps_scan_options scan = {
		.part = job->part,
		.parts = job->parts,
		.wants = PS_WANT_MATRIX, /* so that images are not expanded */
		.visit = add_labels,
		.context = d,
	};

	if (t->is_small)
		return add_labels(d, &t->sample, err) < 0 ? -1 : 0;
	if (shows_binary_labels(&t->profile) && !(loss && loss->target == PS_TARGET_ANY_CLASSES)) {
		ps_classes_add(d->classes, number(t->profile.labels.least));
		ps_classes_add(d->classes, number(1));
		return 0;
	}
	return ps_inputs_scan(t->inputs, &scan, err) < 0 ? -1 : gather_labels(d, err);
}

static bool
differ_by_full_stop(const char *word, const char *other)
{
	size_t size = strlen(word);

	return strncasecmp(word, other, size) == 0 && strcmp(other + size, ".") == 0;
}

/* Whether the word is a list that starts with another class. */
static bool
lists_classes(const struct ps_classes *classes, const char *word)
{
	size_t size = strcspn(word, ",|;");
	char first[PS_CLASS_LIST_SIZE];

	snprintf(first, sizeof first, "%.*s", (int)size, word);
	return word[size] && ps_classes_match(classes, (struct ps_label){ NAN, first }) >= 0;
}

/* Of a word's spellings the last in order stays, which is in lower case if any is. */
static int
merge_spellings(const char *name, struct ps_classes *classes, struct ps_error *err)
{
	struct ps_classes merged = { 0 };

	if (classes->numbers > 0)
		return ps_fail(
		    err,
		    "%s: some labels are numbers, but \"%.80s\" is not; mend the input, or "
		    "list the labels with --classes",
		    name, ps_class_label(classes, classes->numbers).word);
	for (uint32_t i = classes->count; i-- > 0;) {
		struct ps_label label = ps_class_label(classes, i);

		if (lists_classes(classes, label.word))
			return ps_fail(
			    err,
			    "%s: \"%.80s\" looks like several labels, and a row may have "
			    "one; give it a row for each, or rename the class",
			    name, label.word);
		for (uint32_t j = 0; j < classes->count; j++)
			if (differ_by_full_stop(label.word, ps_class_label(classes, j).word))
				return ps_fail(
				    err,
				    "%s: the labels \"%.80s\" and \"%.80s\" may be one class; "
				    "mend the input, or list the labels with --classes",
				    name, label.word, ps_class_label(classes, j).word);
		if (ps_classes_match(&merged, label) < 0)
			ps_classes_add(&merged, label);
	}
	*classes = merged;
	return 0;
}

/* A lone 1 is taken to go with 0, and a lone 0 or -1 with 1. */
static bool
complete_binary_labels(struct ps_classes *classes)
{
	double only = classes->labels[0];

	return classes->numbers == 1 && (only == 1 || only == 0 || only == -1) &&
	       ps_classes_add(classes, number(only == 1 ? 0 : 1));
}

static bool
has_fractions(const struct ps_classes *classes)
{
	for (uint32_t i = 0; i < classes->numbers; i++)
		if (classes->labels[i] != floor(classes->labels[i]))
			return true;
	return false;
}

/* For three or more numbers: return 1 for a quantity, or 0 for classes. */
static int
classify_numbers(const struct ps_trainer *t, const struct ps_classes *classes, struct ps_error *err)
{
	double count = classes->count;
	bool are_dense =
	    classes->labels[classes->count - 1] - classes->labels[0] + 1 <= DENSE * count;
	char text[PS_CLASS_LIST_SIZE];

	if (has_fractions(classes))
		return 1;
	if (count <= FEW && (are_dense || count <= VERY_FEW || t->profile.rows >= 2 * count))
		return 0;
	if (!are_dense)
		return 1;
	return ps_fail(err,
	               "%s: the labels are %.0f whole numbers (%s), which may be a quantity or "
	               "classes; give --loss squared or --loss softmax%s",
	               ps_inputs_name(t->inputs), count, ps_classes_text(classes, text),
	               classes->labels[0] >= 0 ? ", or for counts --loss poisson" : "");
}

/* Return 1 for a quantity, or 0 with the classes. */
static int
classify(const struct discovery *d, struct ps_error *err)
{
	const struct ps_train_options *o = d->trainer->options;
	const char *name = ps_inputs_name(d->trainer->inputs);
	struct ps_classes *classes = d->classes;
	bool has_words = classes->numbers < classes->count;
	char text[PS_CLASS_LIST_SIZE];

	if (d->are_too_many && !has_words && !o->loss)
		return 1;
	if (has_words && (classes->numbers > 0 || !d->are_too_many) &&
	    merge_spellings(name, classes, err) < 0)
		return -1;
	if (d->are_too_many)
		return ps_fail(err,
		               "%s: more than %d different labels, or %d KiB of them; to predict a "
		               "number, use --loss squared",
		               name, PS_MAX_CLASSES, PS_MAX_CLASS_TEXT >> 10);
	ps_classes_text(classes, text);
	if (classes->count == 1 && !complete_binary_labels(classes))
		return ps_fail(err, "%s: every label is %s; list two or more with --classes", name,
		               text);
	if (classes->count > 2 && o->loss && o->loss->target == PS_TARGET_TWO_CLASSES)
		return ps_fail(err,
		               "%s: --loss %s takes two classes, and the labels are %s; try %s",
		               name, o->loss->name, text, ps_advice_on_classes(o->type));
	return classes->count > 2 && !has_words && !o->loss
	           ? classify_numbers(d->trainer, classes, err)
	           : 0;
}

/* No labels that the profile missed could make classes of these. */
static bool
shows_quantity(const struct ps_input_profile *p)
{
	if (p->flags & PS_PROFILE_WORDS)
		return false;
	if (p->flags & PS_PROFILE_FRACTIONS)
		return p->distinct_labels > 2;
	return p->distinct_labels > FEW &&
	       p->labels.most - p->labels.least > DENSE * PS_MAX_CLASSES;
}

/* A stream that is followed has shown only its first rows, which may be equal ratings by chance. */
static bool
are_all_alike(const struct discovery *d)
{
	return d->classes->count == 1 && (!ps_inputs_are_followed(d->trainer->inputs) ||
	                                  d->classes->numbers == 0 || d->classes->labels[0] == 1);
}

/* Return 1 if the loss is to be ranking; a label that is no count is then the one class.  Workers
 * agree even if only some name the model's default loss, so that must not change what they read. */
static int
choose_ranking(struct discovery *d, struct ps_error *err)
{
	const struct ps_trainer *t = d->trainer;
	const char *name = ps_inputs_name(t->inputs);
	struct ps_classes *classes = d->classes;
	bool is_given = ps_loss_is_ranking(t->options->loss),
	     has_words = t->profile.flags & PS_PROFILE_WORDS;
	char text[PS_CLASS_LIST_SIZE];

	if (!ps_schema_find_kind(ps_inputs_schema(t->inputs), PS_LABEL))
		return 1;
	if (t->profile.distinct_labels > 1 && !has_words)
		return is_given;
	if (find_labels(d, err) < 0 ||
	    (classes->numbers == 0 && merge_spellings(name, classes, err) < 0))
		return -1;
	if (!t->options->loss && classes->count == 2 && classes->numbers == 0)
		return ps_fail(err,
		               "%s: the labels are %s, and not ratings; give --loss logistic to "
		               "predict them, or --loss ranking to recommend from clicks",
		               name, ps_classes_text(classes, text));
	if (!is_given && (t->options->loss || !are_all_alike(d)))
		return 0;
	/* Among counts, a stray word is refused at its row. */
	if (classes->count > 0 && !isnan(ps_label_as_count(ps_class_label(classes, 0))))
		classes->count = classes->numbers = 0;
	return classes->count <= 1
	           ? 1
	           : ps_fail(err,
	                     "%s: the labels are %s, and ranking loss takes counts; give each a "
	                     "number, or keep only the rows to learn from",
	                     name, ps_classes_text(classes, text));
}

int
ps_trainer_choose_loss(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct ps_loss *loss =
	    o->loss || !o->type->loss ? o->loss : ps_loss_named(o->type->loss);
	struct discovery d = { t, &config->classes, false };
	int ranks =
	    o->type->traits & PS_TAKES_RANKING && !o->classes.count ? choose_ranking(&d, err) : 0;
	int is_quantity = loss ? loss->target == PS_TARGET_NUMBER
	                       : !o->classes.count && shows_quantity(&t->profile);

	if (ranks) {
		config->loss = ps_loss_named("ranking");
		return ranks < 0 ? -1 : 0;
	}
	config->classes = o->classes;
	if (!is_quantity && !o->classes.count &&
	    (find_labels(&d, err) < 0 || (is_quantity = classify(&d, err)) < 0))
		return -1;
	if (is_quantity)
		config->classes.count = config->classes.numbers = config->classes.text_size = 0;
	config->loss = loss ? loss
	                    : ps_loss_named(is_quantity                 ? "squared"
	                                    : config->classes.count > 2 ? "softmax"
	                                                                : "logistic");
	config->curvature = ps_label_scale(&t->profile, config->loss).curvature;
	return 0;
}
