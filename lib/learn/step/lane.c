#include "learn/train/replay.h"

int
ps_replay_plan(struct ps_prefetch_options *options, const struct ps_event *grant,
               struct ps_buffer *memory, struct ps_error *err)
{
	ps_buffer_clear(memory);
	for (size_t i = 0; i < grant->ahead_count && grant->ahead[i].cursor.pass == 0; i++) {
		const struct ps_lane_state *at = &grant->ahead[i];
		struct ps_step_end end = { at->clock, at->cursor.row, at->cursor.hash };

		ps_put(memory, &end, sizeof end);
	}
	options->start_clock = grant->clock;
	options->step_ends = (const void *)memory->data;
	options->step_end_count = memory->size / sizeof *options->step_ends;
	return memory->failed ? ps_fail_memory(err) : 0;
}
