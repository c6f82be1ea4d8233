#include "store/file/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/local/temporary.h"

/* A state directory's path is checked to leave this much room. */
#define FOLDER "%.3800s/checkpoint%s"
#define PROBE PS_TEMPORARY_STEM "trial"

const struct ps_envelope ps_range_file_envelope = { "PSRANGE\n", "a checkpoint's range", 1 };
static const struct ps_envelope manifest_envelope = { "PSCHECK\n", "a checkpoint's manifest", 2 };

struct folder_suffix {
	char text[3 * PS_LABEL_SIZE];
};

/* A name with a slash is percent-encoded, and starts with "=" so that it meets no plain name. */
static struct folder_suffix
folder_suffix(const char *job)
{
	bool encodes = strchr(job, '/');
	struct folder_suffix suffix = { { encodes ? '=' : '-' } };

	for (char *at = suffix.text + 1; *job; job++)
		at += sprintf(at, encodes && strchr("/%", *job) ? "%%%02X" : "%c", *job);
	return suffix;
}

void
ps_manifest_path(const struct ps_view *view, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, FOLDER "/manifest", view->state,
	         folder_suffix(view->job.name).text);
}

void
ps_range_file_path(const struct ps_view *view, uint64_t run, uint32_t range,
                   const struct ps_checkpoint_piece *piece, char path[PATH_MAX])
{
	/* The epoch keeps a deposed primary from overwriting its successor's file. */
	snprintf(path, PATH_MAX, FOLDER "/%016" PRIx64 "-%016" PRIx64 "-%u-%u.range", view->state,
	         folder_suffix(view->job.name).text, run, piece->serial, range, piece->epoch);
}

static bool
is_not_probe(void *context, const char *name)
{
	(void)context;
	return strcmp(name, PROBE) != 0;
}

int
ps_checkpoint_check_writable(struct ps_disk *disk, const struct ps_view *view, struct ps_error *err)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, FOLDER "/" PROBE, view->state,
	         folder_suffix(view->job.name).text);
	if (disk->write(disk, path, ps_bytes_of("", 1), false, err) < 0)
		return ps_fail_at(err, "cannot write checkpoints");
	*strrchr(path, '/') = '\0';
	disk->prune(disk, path, is_not_probe, NULL);
	return 0;
}

static bool
is_named(const struct ps_manifest *manifest, uint64_t serial, const char *rest)
{
	char *end;
	unsigned long range = strtoul(rest, &end, 10);

	return range < UINT32_C(1) << manifest->range_bits && *end == '-' &&
	       serial == manifest->pieces[range].serial &&
	       strtoul(end + 1, NULL, 10) == manifest->pieces[range].epoch;
}

/* Until the job has finished, later pieces of this run and temporary files may still be written. */
static bool
still_needed(void *context, const char *name)
{
	const struct ps_manifest *manifest = context;
	const char *suffix = strrchr(name, '.');
	uint64_t serial;
	char *end;

	if (ps_skip_prefix(name, PS_TEMPORARY_STEM))
		return !manifest->finished;
	if (name[0] == '.' || !suffix || strcmp(suffix, ".range") != 0)
		return true;
	if (strtoull(name, &end, 16) != manifest->run || *end != '-')
		return false;
	serial = strtoull(end + 1, &end, 16);
	if (manifest->finished)
		return *end == '-' && is_named(manifest, serial, end + 1);
	return serial >= manifest->pieces[0].serial;
}

static void
encode(const struct ps_manifest *manifest, struct ps_buffer *out)
{
	uint32_t ranges = UINT32_C(1) << manifest->range_bits;

	ps_envelope_begin(&manifest_envelope, out);
	ps_put_u64(out, manifest->run);
	ps_put_u8(out, manifest->finished);
	ps_job_params_put(out, &manifest->params);
	ps_put_blob(out, manifest->model_config.data, manifest->model_config.size);
	ps_put_u32(out, manifest->table_count);
	for (uint32_t i = 0; i < manifest->table_count; i++)
		ps_table_entry_put(out, &manifest->tables[i]);
	ps_put_u32(out, manifest->lane_count);
	ps_put(out, manifest->lane_inputs, manifest->lane_count * sizeof *manifest->lane_inputs);
	ps_put_u32(out, ranges);
	for (uint32_t i = 0; i < ranges; i++)
		ps_checkpoint_piece_put(out, &manifest->pieces[i]);
	ps_put_blob(out, manifest->inventory.data, manifest->inventory.size);
	ps_envelope_end(out);
}

int
ps_manifest_write(struct ps_disk *disk, const struct ps_view *view,
                  const struct ps_manifest *manifest, struct ps_error *err)
{
	struct ps_buffer file = { 0 };
	char path[PATH_MAX];
	int result;

	encode(manifest, &file);
	ps_manifest_path(view, path);
	result = file.failed ? ps_fail_memory(err)
	                     : disk->write(disk, path, ps_buffer_bytes(&file), true, err);
	ps_buffer_free(&file);
	if (result == 0) {
		*strrchr(path, '/') = '\0';
		disk->prune(disk, path, still_needed, (void *)manifest);
	}
	return result;
}

static void
decode(struct ps_bytes *in, struct ps_manifest *manifest)
{
	uint32_t ranges;

	manifest->run = ps_get_u64(in);
	manifest->finished = ps_get_u8(in);
	ps_job_params_get(in, &manifest->params);
	manifest->model_config = ps_get_blob(in);
	manifest->tables = ps_get_list(in, 16, sizeof *manifest->tables, &manifest->table_count);
	for (uint32_t i = 0; i < manifest->table_count; i++)
		ps_table_entry_get(in, &manifest->tables[i]);
	manifest->lane_inputs = ps_get_list(in, 8, sizeof(uint64_t), &manifest->lane_count);
	for (uint32_t i = 0; i < manifest->lane_count; i++)
		manifest->lane_inputs[i] = ps_get_u64(in);
	manifest->pieces = ps_get_list(in, 36, sizeof *manifest->pieces, &ranges);
	for (uint32_t i = 0; i < ranges; i++)
		ps_checkpoint_piece_get(in, &manifest->pieces[i]);
	if (in->at < in->size) /* version 1 ends here */
		manifest->inventory = ps_get_blob(in);
	if (ranges < 2 || (ranges & (ranges - 1)) || manifest->lane_count == 0)
		in->failed = true;
	else
		manifest->range_bits = (uint32_t)__builtin_ctz(ranges);
}

/* Version 1 has a hash of the path as the value of --validate. */
static void
upgrade_settings(struct ps_manifest *manifest)
{
	static const char option[] = "\n--validate ", value[] = "on";
	struct ps_bytes *settings = &manifest->params.settings;
	unsigned char *start = manifest->file.data + (settings->data - manifest->file.data);
	unsigned char *end = start + settings->size, *rest;
	unsigned char *old = memmem(start, settings->size, option, sizeof option - 1);

	if (!old)
		return;
	old += sizeof option - 1;
	rest = memchr(old, '\n', (size_t)(end - old));
	if (!rest || (size_t)(rest - old) < sizeof value)
		return;
	old = mempcpy(old, value, sizeof value - 1);
	memmove(old, rest, (size_t)(end - rest));
	settings->size -= (size_t)(rest - old);
}

int
ps_manifest_read(struct ps_disk *disk, const struct ps_view *view, struct ps_manifest *manifest,
                 struct ps_error *err)
{
	char path[PATH_MAX];
	struct ps_bytes in;
	int found;

	*manifest = (struct ps_manifest){ 0 };
	ps_manifest_path(view, path);
	found = disk->read(disk, path, &manifest->file, err);
	if (found <= 0)
		return found;
	if (ps_envelope_open(&manifest_envelope, path, &manifest->file, &in, err) < 0)
		return -1;
	decode(&in, manifest);
	if (!ps_bytes_done(&in))
		return ps_fail(err, "%s: damaged: malformed manifest", path);
	upgrade_settings(manifest);
	return 1;
}

void
ps_manifest_free(struct ps_manifest *manifest)
{
	free(manifest->tables);
	free(manifest->lane_inputs);
	free(manifest->pieces);
	ps_buffer_free(&manifest->file);
	*manifest = (struct ps_manifest){ 0 };
}

int
ps_range_file_read(struct ps_disk *disk, const struct ps_view *view,
                   const struct ps_manifest *manifest, uint32_t range, struct ps_buffer *file,
                   struct ps_bytes *body, struct ps_error *err)
{
	const struct ps_checkpoint_piece *piece = &manifest->pieces[range];
	char path[PATH_MAX];
	int found;

	ps_range_file_path(view, manifest->run, range, piece, path);
	found = disk->read(disk, path, file, err);
	if (found == 0)
		return ps_fail(
		    err, "%s: missing from the checkpoint; all shards must share its folder", path);
	if (found < 0 || ps_envelope_open(&ps_range_file_envelope, path, file, body, err) < 0)
		return -1;
	if (file->size != piece->size ||
	    memcmp(body->data + body->size, &piece->hash, sizeof piece->hash) != 0)
		return ps_fail(err, "%s: damaged: it is not the file that the manifest names",
		               path);
	return 0;
}
