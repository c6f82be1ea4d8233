# lib/shard/replication/follower.c
s/^\treturn record->epoch == .*/\treturn true;/
