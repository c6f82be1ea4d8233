/*
 * One worker's part in training a model; ps-worker(1) says what the options mean.
 *
 *	ps_train_options_init, and parse the command line into options.groups
 *	ps_train_check_options
 *	ps_train
 */
#ifndef PS_LEARN_TRAIN_TRAIN_H
#define PS_LEARN_TRAIN_TRAIN_H

#include <ps/client.h>

#include "learn/step/options.h"
#include "learn/step/progress.h"

void ps_train_options_init(struct ps_train_options *options);

/* Fill in the defaults that follow from other options, and refuse those that contradict each other,
 * as a usage error. */
int ps_train_check_options(struct ps_train_options *options, struct ps_error *err);

/* Join a job and return when its results are in place.  A failure ends the whole job. */
int ps_train(struct ps_client *client, const struct ps_train_options *options,
             const struct ps_train_hooks *hooks, struct ps_error *err);

#endif
