/* The simulated disk, which all processes share.  A power cut ruins what was not synced. */
#include <stdlib.h>

#include "sim.h"

struct file {
	struct file *next;
	char *path;
	struct ps_buffer data;
	bool synced;
};

static struct file *files;

static struct file *
find(const char *path)
{
	struct file *file = files;

	while (file && strcmp(file->path, path) != 0)
		file = file->next;
	return file;
}

static int
write_file(struct ps_disk *d, const char *path, struct ps_bytes data, bool sync,
           struct ps_error *err)
{
	struct file *file = find(path);

	(void)d, (void)err;
	if (!file) {
		file = allocate(1, sizeof *file);
		*file = (struct file){ .next = files, .path = must(strdup(path)) };
		files = file;
	}
	ps_buffer_set(&file->data, data.data, data.size);
	file->synced = sync;
	return 0;
}

static int
sync_file(struct ps_disk *d, const char *path, struct ps_error *err)
{
	struct file *file = find(path);

	(void)d, (void)err;
	if (file)
		file->synced = true;
	return file != NULL;
}

static int
read_file(struct ps_disk *d, const char *path, struct ps_buffer *out, struct ps_error *err)
{
	const struct file *file = find(path);

	(void)d, (void)err;
	if (file)
		ps_buffer_set(out, file->data.data, file->data.size);
	return file != NULL;
}

static void
remove_file(struct file **link)
{
	struct file *file = *link;

	*link = file->next;
	ps_buffer_free(&file->data);
	free(file->path);
	free(file);
}

static void
prune(struct ps_disk *d, const char *folder, ps_keep_fn *keep, void *context)
{
	size_t length = strlen(folder);

	(void)d;
	for (struct file **link = &files; *link;) {
		const char *path = (*link)->path;

		if (strncmp(path, folder, length) == 0 && path[length] == '/' &&
		    !keep(context, path + length + 1))
			remove_file(link);
		else
			link = &(*link)->next;
	}
}

struct ps_disk disk = { write_file, sync_file, read_file, prune };

void
disk_lose_unsynced(void)
{
	for (struct file *file = files; file; file = file->next)
		if (!file->synced)
			file->data.size /= 2;
}

void
disk_clear(void)
{
	while (files)
		remove_file(&files);
}
