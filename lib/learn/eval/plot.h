/* A picture of a two-class model's ROC, precision-recall and calibration curves. */
#ifndef PS_LEARN_EVAL_PLOT_H
#define PS_LEARN_EVAL_PLOT_H

#include "learn/score/metrics.h"

/* Write an SVG file, whole or not at all.  `positive` is the larger label. */
int ps_plot_write(const char *path, const struct ps_curves *curves,
                  const struct ps_figures *figures, struct ps_label positive, struct ps_error *err);

#endif
