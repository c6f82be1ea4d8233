/* A model as text: table, key and weights, with digits enough to read back exactly. */
#ifndef PS_LEARN_EVAL_DUMP_H
#define PS_LEARN_EVAL_DUMP_H

#include <stdio.h>

#include "data/input/inputs.h"
#include "store/file/model.h"

struct ps_dump_options {
	bool named;               /* say what each key stands for, */
	struct ps_inputs *inputs; /* as these show; or NULL */
};

/* Print every table of a newly opened model. */
int ps_dump_model(struct ps_model_reader *model, const struct ps_dump_options *options, FILE *out,
                  struct ps_error *err);

#endif
