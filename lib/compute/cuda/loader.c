/* Finding and loading the CUDA plug-in, so that no program links to CUDA. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "compute/device.h"

#define PLUGIN "libps-cuda.so"

/* Where the loader looks; or else where it is built, or installed, beside this program. */
static void *
load_plugin(void)
{
	static const char *const places[] = { "..", "../lib" };
	char program[PATH_MAX] = "", path[2 * PATH_MAX];
	void *library = dlopen(PLUGIN, RTLD_NOW);
	char *slash;

	if (library || readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
	    !(slash = strrchr(program, '/')))
		return library;
	*slash = '\0';
	for (size_t i = 0; i < PS_COUNT(places); i++) {
		snprintf(path, sizeof path, "%s/%s/" PLUGIN, program, places[i]);
		if (access(path, F_OK) == 0)
			return dlopen(path, RTLD_NOW);
	}
	return NULL;
}

int
ps_cuda_load(struct ps_device **out, struct ps_error *err)
{
	void *library = load_plugin();
	ps_plugin_open_fn *open_plugin = library ? dlsym(library, "ps_cuda_open") : NULL;

	if (!open_plugin)
		return ps_fail(err, "no CUDA plug-in, which make builds where there is nvcc (%s)",
		               dlerror());
	return open_plugin(out, PS_DEVICE_VERSION, err);
}
