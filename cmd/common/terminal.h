/* Full-screen mode and keys.  The terminal is restored, whatever ends or stops the process. */
#ifndef PS_CMD_TERMINAL_H
#define PS_CMD_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>

struct terminal {
	size_t rows, columns;
	bool coloured;
};

enum key {
	KEY_NONE,
	KEY_REDRAW, /* also after a resize, or a stop */
	KEY_QUIT,
	KEY_UP,
	KEY_DOWN,
	KEY_PAGE_UP,
	KEY_PAGE_DOWN
};

/* Standard output's; all zero unless it is a terminal that can move its cursor. */
struct terminal query_terminal(void);

void enter_full_screen(void);

/* This is also called at exit, and may be called twice. */
void leave_full_screen(void);

/* It never waits. */
enum key next_key(void);

#endif
