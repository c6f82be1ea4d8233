/* The TEXT options of every program that reads text. */
#ifndef PS_CMD_TEXT_H
#define PS_CMD_TEXT_H

#include "data/input/inputs.h"
#include "program.h"

enum {
	OPTION_FORMAT = 0x8000,
	OPTION_ENCODING,
	OPTION_DELIMITER,
	OPTION_HEADER,
	OPTION_NO_HEADER,
	OPTION_NO_QUOTES,
	OPTION_NGRAMS,
	OPTION_LABEL_FILE,
	OPTION_MAX_BAD,
	OPTION_COLUMNS /* plus a kind */
};

/* Rows for a program's table of options, and lines for its help. */
/* clang-format off */
#define TEXT_OPTIONS \
	{ "format", required_argument, NULL, OPTION_FORMAT }, \
	{ "encoding", required_argument, NULL, OPTION_ENCODING }, \
	{ "label", required_argument, NULL, OPTION_COLUMNS + PS_LABEL }, \
	{ "weight", required_argument, NULL, OPTION_COLUMNS + PS_WEIGHT }, \
	{ "id", required_argument, NULL, OPTION_COLUMNS + PS_ID }, \
	{ "ignore", required_argument, NULL, OPTION_COLUMNS + PS_IGNORED }, \
	{ "categorical", required_argument, NULL, OPTION_COLUMNS + PS_CATEGORY }, \
	{ "numeric", required_argument, NULL, OPTION_COLUMNS + PS_NUMBER }, \
	{ "words", required_argument, NULL, OPTION_COLUMNS + PS_WORDS }, \
	{ "lists", required_argument, NULL, OPTION_COLUMNS + PS_LIST }, \
	{ "times", required_argument, NULL, OPTION_COLUMNS + PS_TIME }, \
	{ "cross", required_argument, NULL, OPTION_COLUMNS + PS_CROSS }, \
	{ "delimiter", required_argument, NULL, OPTION_DELIMITER }, \
	{ "header", no_argument, NULL, OPTION_HEADER }, \
	{ "no-header", no_argument, NULL, OPTION_NO_HEADER }, \
	{ "no-quotes", no_argument, NULL, OPTION_NO_QUOTES }, \
	{ "ngrams", required_argument, NULL, OPTION_NGRAMS }, \
	{ "label-file", required_argument, NULL, OPTION_LABEL_FILE }, \
	{ "max-bad", required_argument, NULL, OPTION_MAX_BAD }

#define TEXT_HELP \
	"How text is read (a COLUMN is a name, or a number from 1; see ps-formats(7)):\n" \
	"  --format NAME        libsvm, csv, tsv, vw, ffm, idx, docword, ldac, fasttext or text\n" \
	"                       (recognised)\n" \
	"  --encoding NAME      of the text, as iconv names it (UTF-8)\n" \
	"  --label COLUMN       what to predict (one named label, target, class or y)\n" \
	"  --weight COLUMN      how much each row counts (1)\n" \
	"  --id COLUMN          what to print beside each prediction\n" \
	"  --ignore COLUMNS     columns to leave out, with commas between\n" \
	"  --categorical COLUMNS, --numeric COLUMNS, --words COLUMNS,\n" \
	"  --lists COLUMNS, --times COLUMNS\n" \
	"                       what columns hold (recognised)\n" \
	"  --cross A:B,...      add a category for each combination of these\n" \
	"  --delimiter C        what lies between cells (recognised)\n" \
	"  --header, --no-header\n" \
	"                       whether the first row names the columns (recognised)\n" \
	"  --no-quotes          take quotes in cells as plain text\n" \
	"  --ngrams N           make a feature of each run of up to N words (1)\n" \
	"  --label-file FILE    the labels of IDX images\n" \
	"  --max-bad N          pass over up to N bad rows (0)\n"
/* clang-format on */

/* Act on a code from next_option, if it is one of these; return whether it was. */
bool text_option(struct ps_text_options *text, int code);

/* Tell of the bad rows, if there were any. */
void show_skipped(const struct ps_skipped_rows *skipped);

/* Tell how text was read, unless its keys are its own indices. */
void show_schema(const struct ps_schema *schema);

#endif
