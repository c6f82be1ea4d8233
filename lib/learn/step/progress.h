/* Where a solver that works on all the data at once stands. */
#ifndef PS_LEARN_STEP_PROGRESS_H
#define PS_LEARN_STEP_PROGRESS_H

enum {
	PS_RECENT = 5,          /* passes over which the objective must have settled */
	PS_SOLVER_DOUBLES = 256 /* the most that a solver keeps for itself */
};

/* What has been concluded from the passes so far. */
struct ps_verdict {
	double passes, objective, loss, nonzeros;
	double set_aside; /* the share of the lanes' keys that KKT left out */
	double converged;
	double recent[PS_RECENT]; /* the objectives before, the latest first */
	double own[PS_SOLVER_DOUBLES];
};

#endif
