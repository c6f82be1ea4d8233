# Generated TSV in the shape of Criteo's to records, beside wc -w
# shellcheck shell=bash

cached "table-$CLICKS_ROWS.tsv" gen-table "$CLICKS_ROWS" 1
parsing_row 150 "table-$CLICKS_ROWS.tsv" --label 1
