#include "terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"

/* The other screen, no cursor, no wrapping; and the reverse. */
static const char enter[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave[] = "\033[m\033[?7h\033[?25h\033[?1049l";

static struct termios usual;
static volatile sig_atomic_t taken, has_keys, disturbed;

struct terminal
find_terminal(void)
{
	const char *kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	struct winsize size;

	if (!kind || strcmp(kind, "dumb") == 0 || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return (struct terminal){ 0 };
	return (struct terminal){ size.ws_row ? size.ws_row : 24, size.ws_col ? size.ws_col : 80,
		                  !no_colour || !*no_colour };
}

/* Only the foreground may touch the keyboard. */
static void
seize(void)
{
	struct termios raw;

	if (taken)
		return;
	has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &usual) == 0;
	taken = disturbed = true;
	raw = usual;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	ps_write_all(STDOUT_FILENO, enter, sizeof enter - 1);
}

void
give_terminal_back(void)
{
	if (!taken)
		return;
	taken = false;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &usual);
	ps_write_all(STDOUT_FILENO, leave, sizeof leave - 1);
}

static void
note_disturbance(int number)
{
	(void)number;
	disturbed = true;
}

/* The signal then has its usual effect.  Only after a stop does this go on. */
static void
yield_to(int number)
{
	struct sigaction ours, usual_action = { .sa_handler = SIG_DFL };
	bool was_taken = taken;
	int cause = errno;

	give_terminal_back();
	sigaction(number, &usual_action, &ours);
	raise(number);
	sigaction(number, &ours, NULL);
	if (was_taken)
		seize();
	errno = cause;
}

void
take_terminal(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP };
	struct sigaction old,
	    action = { .sa_handler = yield_to, .sa_flags = SA_RESTART | SA_NODEFER };

	for (size_t i = 0; i < PS_COUNT(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	action.sa_handler = note_disturbance;
	sigaction(SIGWINCH, &action, NULL);
	atexit(give_terminal_back);
	seize();
}

static int
next_byte(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	unsigned char byte;

	return has_keys && poll(&input, 1, 0) > 0 && read(STDIN_FILENO, &byte, 1) == 1 ? byte : -1;
}

/* The arrows are ESC [ A and B, or the same with O; the page keys are ESC [ 5 ~ and 6 ~. */
static enum key
escaped_key(void)
{
	int byte = next_byte();

	byte = byte == '[' || byte == 'O' ? next_byte() : -1;
	if (byte == 'A' || byte == 'B')
		return byte == 'A' ? KEY_UP : KEY_DOWN;
	if ((byte == '5' || byte == '6') && next_byte() == '~')
		return byte == '5' ? KEY_PAGE_UP : KEY_PAGE_DOWN;
	return KEY_REDRAW;
}

enum key
next_key(void)
{
	if (disturbed) {
		disturbed = false;
		return KEY_REDRAW;
	}
	switch (next_byte()) {
	case -1:
		return KEY_NONE;
	case '\033':
		return escaped_key();
	case 'q':
		return KEY_QUIT;
	case 'k':
		return KEY_UP;
	case 'j':
		return KEY_DOWN;
	case 'b':
		return KEY_PAGE_UP;
	case ' ':
		return KEY_PAGE_DOWN;
	default:
		return KEY_REDRAW;
	}
}
