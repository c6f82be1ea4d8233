/*
 * usage: splice-checkpoints STATE OTHER-STATE N
 *
 * Give every Nth range of job 1's checkpoint in STATE the piece that it has in OTHER-STATE, which
 * is a copy from another moment of the same job.  A checkpoint is like that when it catches steps
 * on their way to the shards.
 */
#include <err.h>
#include <stdlib.h>

#include "base/util.h"
#include "store/file/checkpoint.h"

static struct ps_error error;

static void
must(bool worked)
{
	if (!worked)
		errx(1, "%s", error.kind ? error.text : "no checkpoint");
}

int
main(int argc, char *argv[])
{
	static struct ps_view views[2];
	static struct ps_manifest manifests[2];
	static struct ps_buffer file;
	struct ps_disk *disk = ps_local_disk();
	uint32_t stride = argc == 4 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;

	if (stride == 0)
		errx(2, "usage: splice-checkpoints STATE OTHER-STATE N");
	for (int i = 0; i < 2; i++) {
		PS_SET_TEXT(views[i].state, argv[1 + i]);
		PS_SET_TEXT(views[i].job.name, "1");
		must(ps_manifest_read(disk, &views[i], &manifests[i], &error) > 0);
	}
	for (uint32_t range = 0; range < 1U << manifests->range_bits; range += stride) {
		struct ps_checkpoint_piece *piece = &manifests[0].pieces[range];
		struct ps_bytes body;
		char path[PATH_MAX];

		must(ps_range_file_read(disk, &views[1], &manifests[1], range, &file, &body,
		                        &error) == 0);
		piece->size = manifests[1].pieces[range].size;
		piece->hash = manifests[1].pieces[range].hash;
		ps_range_file_path(views, manifests->run, range, piece, path);
		must(disk->write(disk, path, ps_buffer_bytes(&file), false, &error) == 0);
	}
	must(ps_manifest_write(disk, views, manifests, &error) == 0);
	return 0;
}
