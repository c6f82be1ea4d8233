# lib/shard/request.c
s/ps_random(&shard->stamps)/1/
