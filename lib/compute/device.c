/* Choosing a device, and keeping memory on it. */
#include "compute/device.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/util.h"
#include "compute/cpu/blas.h"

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

static int
open_cuda(struct ps_device **out, struct ps_error *err)
{
	void *library = load_plugin(), *symbol = library ? dlsym(library, "ps_cuda_open") : NULL;
	ps_plugin_open_fn *open_plugin;

	if (!symbol)
		return ps_fail(err, "no CUDA plug-in, which make builds where there is nvcc (%s)",
		               dlerror());
	memcpy(&open_plugin, &symbol, sizeof symbol);
	return open_plugin(out, PS_DEVICE_VERSION, err);
}

static int
open_host(struct ps_device **out, unsigned threads, const char *why, struct ps_error *err)
{
	if (ps_blas_load(threads, err) < 0)
		return -1;
	if (!(*out = malloc(sizeof **out)))
		return ps_fail_memory(err);
	**out = ps_cpu_device;
	snprintf((*out)->name, sizeof(*out)->name, "cpu (OpenBLAS %s, %u thread%s)%s%.100s",
	         ps_blas_kernel(), threads, threads == 1 ? "" : "s", why[0] ? ", given " : "", why);
	return 0;
}

int
ps_device_open(struct ps_device **out, enum ps_device_choice choice, unsigned threads,
               struct ps_error *err)
{
	struct ps_error why = { 0 };

	*out = NULL;
	if (choice == PS_DEVICE_CUDA)
		return open_cuda(out, err) < 0 ? ps_fail_at(err, "--device cuda") : 0;
	if (choice == PS_DEVICE_AUTO && open_cuda(out, &why) == 0)
		return 0;
	return open_host(out, threads ? threads : ps_default_threads(), why.text, err);
}

void *
ps_device_buffer_reserve(struct ps_device *device, struct ps_device_buffer *store, size_t size)
{
	if (store->memory && size <= store->size)
		return store->memory;
	size += store->memory ? size / 4 : 1; /* what grew once will again */
	ps_device_buffer_free(device, store);
	store->memory = device->allocate(device, size);
	store->size = size;
	return store->memory;
}

const void *
ps_device_buffer_input(struct ps_device *device, struct ps_device_buffer *store, const void *host,
                       size_t size)
{
	if (device->is_host && size)
		return host;
	if (ps_device_buffer_reserve(device, store, size))
		device->upload(device, store->memory, host, size);
	return store->memory;
}

void *
ps_device_buffer_output(struct ps_device *device, struct ps_device_buffer *store, void *host,
                        size_t size)
{
	return device->is_host && size ? host : ps_device_buffer_reserve(device, store, size);
}

void
ps_device_buffer_free(struct ps_device *device, struct ps_device_buffer *store)
{
	if (store->memory)
		device->release(device, store->memory);
	*store = (struct ps_device_buffer){ 0 };
}
