#include "io/source.h"

#include <stdlib.h>

#include "io/remote/catalogue.h"

static const struct ps_source *
source_of(const char *path)
{
	return ps_is_url(path) ? &ps_remote_source : &ps_local_source;
}

const char *
ps_path_name(const char *path)
{
	return ps_is_url(path) ? ps_catalogue_name(path) : ps_local_name(path);
}

int
ps_path_require_local(const char *option, const char *path, struct ps_error *err)
{
	if (!path || !ps_is_url(path))
		return 0;
	return ps_fail_usage(err, "%s %s: expected a path in a mounted file system, not a URL",
	                     option, ps_path_name(path));
}

int
ps_files_list(struct ps_files *files, const char *path, struct ps_error *err)
{
	return source_of(path)->list(path, files, err);
}

bool
ps_files_include(const struct ps_files *files, const char *path)
{
	return source_of(path)->includes(files, path);
}

void
ps_files_free(struct ps_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		if (ps_is_url(files->items[i].path))
			ps_catalogue_drop(files->items[i].path);
		free(files->items[i].path);
	}
	free(files->items);
	*files = (struct ps_files){ 0 };
}

int
ps_channel_open(struct ps_channel **out, const char *path, struct ps_error *err)
{
	*out = NULL;
	return source_of(path)->open(out, path, err);
}

int
ps_file_open(struct ps_channel **out, const struct ps_file *file, struct ps_error *err)
{
	if (ps_channel_open(out, file->path, err) < 0)
		return -1;
	if ((*out)->size == file->size && (*out)->version == file->version)
		return 0;
	(*out)->close(*out);
	*out = NULL;
	(void)ps_fail_changed(err);
	return ps_fail_at(err, "%s", file->path);
}
