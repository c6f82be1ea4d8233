# Epochs of Fashion-MNIST by two workers and a shard, beside two-process PyTorch DDP
# shellcheck shell=bash

need_fashion
need_torch

round() {
	torch_epochs pytorch-ddp 3 2
	our_epochs gradient 3 ps-run -w 2 ps-worker --batch 64
	our_epochs local-steps 3 ps-run -w 2 ps-worker --batch 64 --update average
}

rounds round
target 'times as fast, by default' "$(ratio epoch_seconds pytorch-ddp gradient)" '>=' 2
target 'share of its accuracy, likewise' "$(ratio accuracy gradient pytorch-ddp)" '>=' 0.995
target 'times as fast, with 16 local steps' "$(ratio epoch_seconds pytorch-ddp local-steps)" '>=' 2
target 'share of its accuracy, likewise' "$(ratio accuracy local-steps pytorch-ddp)" '>=' 0.995
target 'share of its memory beyond the data' "$(ratio mib_beyond_data local-steps pytorch-ddp)" '<=' 0.1
