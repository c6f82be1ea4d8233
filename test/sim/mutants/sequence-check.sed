# lib/shard/handlers.c
s/if (ps_range_has_push(.*/if (false)/
