# lib/manager/shards.c
s/if (is_gone || placement->joiner == id)/if (true)/
