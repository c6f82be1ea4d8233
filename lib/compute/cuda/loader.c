/* Loading the CUDA plug-in, so that no program links to CUDA. */
#include <dlfcn.h>

#include "base/error.h"
#include "base/plugin.h"
#include "compute/device.h"

int
ps_cuda_load(struct ps_device **out, struct ps_error *err)
{
	ps_plugin_open_fn *open_plugin = ps_plugin_symbol("libps-cuda.so", "ps_cuda_open");

	if (!open_plugin)
		return ps_fail(err, "no CUDA plug-in, which make builds where there is nvcc (%s)",
		               dlerror());
	return open_plugin(out, PS_DEVICE_VERSION, err);
}
