# lib/shard/step.c
s/^\treturn lane->ended || clock < lane->clock .*/\treturn lane->ended || inbox->has_buffered_push;/
