/* A job's checkpoint: a piece for each range, and the manifest that commits them. */
#ifndef PS_STORE_FILE_CHECKPOINT_H
#define PS_STORE_FILE_CHECKPOINT_H

#include "store/file/disk.h"
#include "wire/proto/report.h"

struct ps_manifest {
	uint64_t run;
	bool finished; /* the job wrote its results */
	struct ps_job_params params;
	struct ps_bytes model_config, inventory;
	uint32_t range_bits, table_count, lane_count;
	struct ps_table_entry *tables;
	uint64_t *lane_inputs;
	struct ps_checkpoint_piece *pieces;
	struct ps_buffer file; /* what a manifest that was read borrows from */
};

extern const struct ps_envelope ps_range_file_envelope;

/* These work in the folder of the view's job. */
void ps_manifest_path(const struct ps_view *view, char path[PATH_MAX]);
void ps_range_file_path(const struct ps_view *view, uint64_t run, uint32_t range,
                        const struct ps_checkpoint_piece *piece, char path[PATH_MAX]);

/* Fail now if the folder cannot be written. */
int ps_checkpoint_check_writable(struct ps_disk *disk, const struct ps_view *view,
                                 struct ps_error *err);

/* Put the manifest in place, then remove the pieces that it outdates. */
int ps_manifest_write(struct ps_disk *disk, const struct ps_view *view,
                      const struct ps_manifest *manifest, struct ps_error *err);

/* Return 1, or 0 if there is none.  The caller frees *manifest in every case. */
int ps_manifest_read(struct ps_disk *disk, const struct ps_view *view, struct ps_manifest *manifest,
                     struct ps_error *err);
void ps_manifest_free(struct ps_manifest *manifest);

/* Read a range's piece into *file, check it against the manifest, and set *body. */
int ps_range_file_read(struct ps_disk *disk, const struct ps_view *view,
                       const struct ps_manifest *manifest, uint32_t range, struct ps_buffer *file,
                       struct ps_bytes *body, struct ps_error *err);

#endif
