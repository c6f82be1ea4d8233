/* The options of ps-worker that only a network takes. */
#ifndef PS_CMD_NETWORK_H
#define PS_CMD_NETWORK_H

#include "learn/model/mlp/options.h"
#include "program.h"

enum {
	NETWORK_HIDDEN = 0x800,
	NETWORK_ACTIVATION,
	NETWORK_DROPOUT,
	NETWORK_UPDATE,
	NETWORK_LOCAL_STEPS,
	NETWORK_SCHEDULE,
	NETWORK_NO_SHUFFLE,
	NETWORK_DEVICE
};

/* clang-format off */
#define NETWORK_OPTIONS \
	{ "hidden", required_argument, NULL, NETWORK_HIDDEN }, \
	{ "activation", required_argument, NULL, NETWORK_ACTIVATION }, \
	{ "dropout", required_argument, NULL, NETWORK_DROPOUT }, \
	{ "update", required_argument, NULL, NETWORK_UPDATE }, \
	{ "local-steps", required_argument, NULL, NETWORK_LOCAL_STEPS }, \
	{ "schedule", required_argument, NULL, NETWORK_SCHEDULE }, \
	{ "no-shuffle", no_argument, NULL, NETWORK_NO_SHUFFLE }, \
	{ "device", required_argument, NULL, NETWORK_DEVICE }
/* clang-format on */

#define NETWORK_HELP                                                                               \
	"For --model mlp and deepfm:\n"                                                            \
	"  --hidden N,N...      units in each hidden layer (128)\n"                                \
	"  --activation NAME    relu or tanh (relu)\n"                                             \
	"  --dropout X          share of hidden units left out of each step (0)\n"                 \
	"  --update NAME        gradient, average, downpour, agn, adag, dynsgd or easgd\n"         \
	"                       (gradient)\n"                                                      \
	"  --local-steps N      steps between pushes, unless they are gradients (16)\n"            \
	"  --schedule KIND:N    lower the rate over N steps: linear or inverse (constant)\n"       \
	"  --device NAME        cpu, cuda or auto (cpu)\n"

/* Take the present option, if it is one of these. */
void network_option(struct ps_plan *plan, int code);

/* Print which BLAS kernel and vector unit would be used. */
void print_kernels(void);

#endif
