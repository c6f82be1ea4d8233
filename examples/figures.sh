#!/bin/bash
# usage: examples/figures.sh DIRECTORY LABEL [OPTION...]
# From a warehouse's table to a table of figures.  DIRECTORY holds Parquet in partitions such as
# day=2026-03-01, and LABEL is a column of two classes.  Two models learn from all partitions but the
# last, and are scored on that one.  The options, such as --ignore, say how to read the columns.
# With GROUP=COLUMN in the environment there is also group_auc.  The models and their curves are left
# in the current folder.
set -euo pipefail

if [ $# -lt 2 ]; then
	echo 'usage: figures.sh DIRECTORY LABEL [OPTION...]' >&2
	exit 2
fi
partitions=("$1"/*"="*)
if [ ${#partitions[@]} -lt 3 ]; then
	echo "figures.sh: $1: expected three partitions or more" >&2
	exit 1
fi
reading=(--label "$2" "${@:3}")
past=("${partitions[@]:0:${#partitions[@]}-1}")
latest=${partitions[-1]}

echo '# Columns'
ps-cat --describe "${reading[@]}" "$1"

for model in linear fm; do
	ps-worker --quiet --model $model "${reading[@]}" -o $model.psm "${past[@]}"
	ps-eval ${GROUP:+--group "$GROUP"} --plot $model.svg $model.psm "$latest" >$model.figures
done

printf '\n# Figures on %s\nfigure\tlinear\tfm\n' "${latest##*/}"
paste linear.figures <(cut -f 2 fm.figures)

printf '\n# What the linear model relies on\n'
ps-eval --importance linear.psm "$latest"
