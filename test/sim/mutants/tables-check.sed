# lib/shard/shard.c
s/(!keeps_tables(shard) || shard->report.draining)/true/
