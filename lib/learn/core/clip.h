/* Gradient clipping (Pascanu, Mikolov and Bengio, 2013), for steps that could grow without end. */
#ifndef PS_LEARN_CORE_CLIP_H
#define PS_LEARN_CORE_CLIP_H

#include "learn/core/workspace.h"

/* Whether a step is in proportion to a gradient that grows faster than the weights do. */
bool ps_needs_clipping(const struct ps_model_config *config);

/* If so, shorten operands.gradients where the step would be too long, with what the solver's
 * momentum will add. */
void ps_clip_gradients(const struct ps_workspace *work, double momentum);

#endif
