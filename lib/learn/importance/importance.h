/* Permutation importance (Breiman, "Random forests", 2001): how much the loss rises when each row
 * takes a column's value from another row. */
#ifndef PS_LEARN_IMPORTANCE_IMPORTANCE_H
#define PS_LEARN_IMPORTANCE_IMPORTANCE_H

#include "learn/score/evaluation.h"

/* What the figures leave out. */
struct ps_importance_summary {
	uint64_t rows, sampled_rows;
	uint64_t columns, listed_columns;
	uint64_t unknown_rows; /* as in struct ps_figures */
	char unknown_labels[PS_CLASS_LIST_SIZE];
};

/* Print each column's name and figure, the greatest first.  The model has a loss. */
int ps_evaluation_print_importance(struct ps_evaluation *e, struct ps_importance_summary *summary,
                                   struct ps_error *err);

#endif
