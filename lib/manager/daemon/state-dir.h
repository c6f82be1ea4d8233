/* A state directory, held by one manager at a time. */
#ifndef PS_MANAGER_DAEMON_STATE_DIR_H
#define PS_MANAGER_DAEMON_STATE_DIR_H

#include <limits.h>

#include "base/error.h"

struct ps_path {
	char text[PATH_MAX + NAME_MAX + 2];
};

struct ps_path ps_path_in(const char *folder, const char *name);

/* Make the directory if need be, and set full to its absolute path. */
int ps_state_dir_make(const char *path, char full[PATH_MAX], struct ps_error *err);

/* The same, and return a descriptor that holds it until it is closed. */
int ps_state_dir_lock(const char *path, char full[PATH_MAX], struct ps_error *err);

#endif
