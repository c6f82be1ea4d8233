#include "base/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/util.h"

/* Where the loader looks; or else where it is built, or installed, beside this program. */
static void *
load(const char *file)
{
	static const char *const places[] = { "..", "../lib" };
	char program[PATH_MAX] = "", path[2 * PATH_MAX];
	void *library = dlopen(file, RTLD_NOW);
	char *slash;

	if (library || readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
	    !(slash = strrchr(program, '/')))
		return library;
	*slash = '\0';
	for (size_t i = 0; i < PS_COUNT(places); i++) {
		snprintf(path, sizeof path, "%s/%s/%s", program, places[i], file);
		if (access(path, F_OK) == 0)
			return dlopen(path, RTLD_NOW);
	}
	return NULL;
}

void *
ps_plugin_symbol(const char *file, const char *symbol)
{
	void *library = load(file);

	return library ? dlsym(library, symbol) : NULL;
}
