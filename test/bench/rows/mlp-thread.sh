# Epochs of Fashion-MNIST on one thread, batch 128, Adam, beside PyTorch
# shellcheck shell=bash

need_fashion
need_torch

round() {
	torch_epochs pytorch 3 1
	our_epochs gradient 3 ps-worker --batch 128
	our_epochs local-steps 3 ps-worker --batch 128 --update average
	floor products $((60000 / 128)) | sed 's/^/epoch_/' | record floor-products
}

rounds round
target 'times as fast, by default' "$(ratio epoch_seconds pytorch gradient)" '>=' 1.7
target 'times as fast, with 16 local steps' "$(ratio epoch_seconds pytorch local-steps)" '>=' 1.4
target 'share of its memory beyond the data' "$(ratio mib_beyond_data gradient pytorch)" '<=' 0.1
note 'times as fast, the products alone' "$(ratio epoch_seconds pytorch floor-products)"
