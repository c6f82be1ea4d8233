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

/* The alternate screen, no cursor, no wrapping; and the reverse. */
static const char enter_codes[] = "\033[?1049h\033[?25l\033[?7l";
static const char leave_codes[] = "\033[m\033[?7h\033[?25h\033[?1049l";

static struct termios saved;
static volatile sig_atomic_t is_full_screen, has_keys, needs_redraw;

struct terminal
query_terminal(void)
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
set_modes(void)
{
	struct termios raw;

	if (is_full_screen)
		return;
	has_keys = tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &saved) == 0;
	is_full_screen = needs_redraw = true;
	raw = saved;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	ps_write_all(STDOUT_FILENO, enter_codes, sizeof enter_codes - 1);
}

void
leave_full_screen(void)
{
	if (!is_full_screen)
		return;
	is_full_screen = false;
	if (has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved);
	ps_write_all(STDOUT_FILENO, leave_codes, sizeof leave_codes - 1);
}

static void
on_resize(int number)
{
	(void)number;
	needs_redraw = true;
}

/* The signal then has its default effect, so this returns only after a stop. */
static void
restore_and_raise(int number)
{
	struct sigaction ours, default_action = { .sa_handler = SIG_DFL };
	bool was_full_screen = is_full_screen;
	int cause = errno;

	leave_full_screen();
	sigaction(number, &default_action, &ours);
	raise(number);
	sigaction(number, &ours, NULL);
	if (was_full_screen)
		set_modes();
	errno = cause;
}

void
enter_full_screen(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP };
	struct sigaction old,
	    action = { .sa_handler = restore_and_raise, .sa_flags = SA_RESTART | SA_NODEFER };

	for (size_t i = 0; i < PS_COUNT(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	action.sa_handler = on_resize;
	sigaction(SIGWINCH, &action, NULL);
	atexit(leave_full_screen);
	set_modes();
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
	if (needs_redraw) {
		needs_redraw = false;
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
