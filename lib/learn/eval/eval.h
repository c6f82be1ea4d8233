/* Using a trained model: what ps-eval and ps-cat do with one. */
#ifndef PS_LEARN_EVAL_EVAL_H
#define PS_LEARN_EVAL_EVAL_H

#include "learn/importance/importance.h"
#include "learn/score/truth.h"

/* Fill *figures, and write the plot; or print the answer to --top, or a model's own figures, and
 * return 1. */
int ps_evaluate(const struct ps_eval_options *options, struct ps_figures *figures, FILE *out,
                struct ps_error *err);

/* Judge a recommender's top items by options->truth, leaving out those in any inputs. */
int ps_evaluate_top(const struct ps_eval_options *options, struct ps_top_figures *figures,
                    struct ps_error *err);

/* Write a recommender's vectors into a directory, as ps-embeddings(7) describes. */
int ps_write_vectors(const struct ps_eval_options *options, const char *path, struct ps_error *err);

/* Write one line for each column. */
int ps_print_importance(const struct ps_eval_options *options,
                        struct ps_importance_summary *summary, FILE *out, struct ps_error *err);

/* Write one line for each row, as ps-eval(1) describes.  A pipe's rows are answered at once. */
int ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err);

/* export.c: copy a model file, or for NULL the client's model, to path, with only what predictions
 * need, and without holding it.  After a failure path is as it was. */
int ps_export(const char *model, struct ps_client *client, const char *path, struct ps_error *err);

struct ps_dump_options {
	bool named;               /* say what each key stands for, */
	struct ps_inputs *inputs; /* as these show; or NULL */
};

/* dump.c: print every table of a newly opened model, with digits enough to read back exactly. */
int ps_dump_model(struct ps_model_reader *model, const struct ps_dump_options *options, FILE *out,
                  struct ps_error *err);

#endif
