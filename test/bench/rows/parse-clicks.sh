# LIBSVM text to records, on the clicks set, beside wc -w
# shellcheck shell=bash

clicks_text train "$CLICKS_ROWS" 1
parsing_row 500 train.svm
