/* Choosing a back end, and keeping buffers on its device. */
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

void *
ps_device_buffer_reserve(struct ps_device *device, struct ps_device_buffer *buffer, size_t size)
{
	if (buffer->memory && size <= buffer->size)
		return buffer->memory;
	size += buffer->memory ? size / 4 : 1; /* what grew once will again */
	ps_device_buffer_free(device, buffer);
	buffer->memory = device->allocate(device, size);
	buffer->size = size;
	return buffer->memory;
}

const void *
ps_device_buffer_input(struct ps_device *device, struct ps_device_buffer *buffer, const void *host,
                       size_t size)
{
	if (device->is_host && size)
		return host;
	if (ps_device_buffer_reserve(device, buffer, size))
		device->upload(device, buffer->memory, host, size);
	return buffer->memory;
}

void *
ps_device_buffer_output(struct ps_device *device, struct ps_device_buffer *buffer, void *host,
                        size_t size)
{
	return device->is_host && host && size ? host
	                                       : ps_device_buffer_reserve(device, buffer, size);
}

void
ps_device_buffer_free(struct ps_device *device, struct ps_device_buffer *buffer)
{
	if (buffer->memory)
		device->release(device, buffer->memory);
	*buffer = (struct ps_device_buffer){ 0 };
}
