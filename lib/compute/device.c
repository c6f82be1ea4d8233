/* Choosing a back end. */
#include "compute/device.h"

#include "base/error.h"
#include "base/thread.h"

int
ps_device_open(struct ps_device **out, enum ps_device_choice choice, unsigned threads,
               struct ps_error *err)
{
	struct ps_error why = { 0 };

	*out = NULL;
	if (choice == PS_DEVICE_CUDA)
		return ps_cuda_load(out, err) < 0 ? ps_fail_at(err, "--device cuda") : 0;
	if (choice == PS_DEVICE_AUTO && ps_cuda_load(out, &why) == 0)
		return 0;
	return ps_cpu_open(out, threads ? threads : ps_default_threads(), why.text, err);
}
