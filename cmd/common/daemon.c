#include "daemon.h"

#include <stdio.h>

volatile sig_atomic_t quit_requested, drain_requested;

static void
quit(int number)
{
	quit_requested = number;
}

static void
drain(int number)
{
	drain_requested = number;
}

void
catch_stop_signals(bool drains)
{
	struct sigaction hangup, action = { .sa_handler = quit, .sa_flags = SA_RESTART };

	sigaction(SIGINT, &action, NULL);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	action.sa_handler = drains ? drain : quit;
	sigaction(SIGTERM, &action, NULL);
	/* Whoever started us may have stopped reading, which is no reason to drop the tables. */
	signal(SIGPIPE, SIG_IGN);
}

void
announce_address(const char *address)
{
	puts(address);
	fflush(stdout);
}
