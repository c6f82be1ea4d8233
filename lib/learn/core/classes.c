#include "learn/core/classes.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/hash.h"
#include "base/number.h"
#include "data/lex/str.h"
#include "data/lex/unicode.h"

struct ps_label
ps_class_label(const struct ps_classes *classes, uint32_t index)
{
	if (index < classes->numbers)
		return (struct ps_label){ classes->labels[index], "" };
	return (struct ps_label){ NAN, classes->text + classes->words[index - classes->numbers] };
}

/* How many classes lie below the label.  It does not branch on labels, which are unpredictable. */
static uint32_t
rank_of_number(const struct ps_classes *classes, double label)
{
	uint32_t low = 0;

	if (classes->numbers == 0)
		return 0;
	for (uint32_t left = classes->numbers; left > 1; left -= left / 2)
		low += (classes->labels[low + left / 2] < label) * (left / 2);
	return low + (classes->labels[low] < label);
}

static uint32_t
rank_of_word(const struct ps_classes *classes, const char *word)
{
	uint32_t low = classes->numbers, high = classes->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (strcmp(ps_class_label(classes, middle).word, word) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int
ps_classes_find(const struct ps_classes *classes, struct ps_label label)
{
	uint32_t rank;

	if (!isnan(label.number)) {
		rank = rank_of_number(classes, label.number);
		return rank < classes->numbers && classes->labels[rank] == label.number ? (int)rank
		                                                                        : -1;
	}
	rank = rank_of_word(classes, label.word);
	return rank < classes->count && strcmp(ps_class_label(classes, rank).word, label.word) == 0
	           ? (int)rank
	           : -1;
}

int
ps_classes_match(const struct ps_classes *classes, struct ps_label label)
{
	int index = ps_classes_find(classes, label);

	for (uint32_t i = classes->numbers; index < 0 && label.word[0] && i < classes->count; i++)
		if (ps_same_word(ps_class_label(classes, i).word, label.word))
			index = (int)i;
	return index;
}

double
ps_label_as_count(struct ps_label label)
{
	if (!label.word[0])
		return label.number;
	if (strcasecmp(label.word, "true") == 0 || strcasecmp(label.word, "yes") == 0)
		return 1;
	return strcasecmp(label.word, "false") == 0 || strcasecmp(label.word, "no") == 0 ? 0 : NAN;
}

static bool
add_word(struct ps_classes *classes, const char *word)
{
	uint32_t rank = rank_of_word(classes, word),
	         *place = classes->words + rank - classes->numbers;
	size_t size = strlen(word) + 1;

	if (size > sizeof classes->text - classes->text_size)
		return false;
	memmove(place + 1, place, (classes->count++ - rank) * sizeof *place);
	*place = classes->text_size;
	memcpy(classes->text + *place, word, size);
	classes->text_size += (uint32_t)size;
	return true;
}

bool
ps_classes_add(struct ps_classes *classes, struct ps_label label)
{
	uint32_t rank;

	if (ps_classes_find(classes, label) >= 0)
		return true;
	if (classes->count == PS_MAX_CLASSES)
		return false;
	if (isnan(label.number))
		return add_word(classes, label.word);
	rank = rank_of_number(classes, label.number);
	memmove(classes->labels + rank + 1, classes->labels + rank,
	        (classes->numbers++ - rank) * sizeof *classes->labels);
	classes->labels[rank] = label.number + 0.0; /* -0 is 0 */
	classes->count++;
	return true;
}

static int
add_listed(struct ps_classes *classes, char *text, struct ps_error *err)
{
	struct ps_str item = ps_trim(ps_str_of(text));
	struct ps_label label = { NAN, item.text };
	double number;

	text[item.end - text] = '\0';
	if (ps_read_double(item, &number))
		label = (struct ps_label){ number, "" };
	if (item.text == item.end)
		return ps_fail_usage(err, "--classes: a label is empty");
	if (ps_classes_find(classes, label) >= 0)
		return ps_fail_usage(err, "--classes: %s is listed twice", item.text);
	if (!ps_classes_add(classes, label))
		return ps_fail_usage(err, "--classes: more than %d, or %d KiB", PS_MAX_CLASSES,
		                     PS_MAX_CLASS_TEXT >> 10);
	return 0;
}

int
ps_classes_parse(struct ps_classes *classes, const char *list, struct ps_error *err)
{
	char *copy = strdup(list), *rest = copy;
	int status = copy ? 0 : ps_fail_memory(err);

	classes->count = classes->numbers = classes->text_size = 0;
	while (status == 0 && rest)
		status = add_listed(classes, strsep(&rest, ","), err);
	free(copy);
	if (status == 0 && classes->count < 2)
		return ps_fail_usage(err, "--classes: expected two or more labels, such as 0,1");
	return status;
}

const char *
ps_classes_text(const struct ps_classes *classes, char text[PS_CLASS_LIST_SIZE])
{
	size_t used = 0;

	text[0] = '\0';
	for (uint32_t i = 0; i < classes->count; i++) {
		struct ps_label label = ps_class_label(classes, i);
		struct ps_shown shown = ps_show(ps_str_of(label.word));
		bool fits;

		if (i < classes->numbers)
			ps_format_double(shown.text, label.number);
		fits = used + strlen(shown.text) + sizeof ",,..." <= PS_CLASS_LIST_SIZE;
		used +=
		    (size_t)sprintf(text + used, "%s%s", i ? "," : "", fits ? shown.text : "...");
		if (!fits)
			break;
	}
	return text;
}

uint64_t
ps_classes_hash(const struct ps_classes *classes)
{
	uint64_t hash = ps_hash(classes->labels, classes->numbers * sizeof *classes->labels, 0);

	for (uint32_t i = classes->numbers; i < classes->count; i++) {
		const char *word = ps_class_label(classes, i).word;

		hash = ps_hash(word, strlen(word), hash);
	}
	return hash;
}

uint32_t
ps_classes_encode(const struct ps_classes *classes, bool words, struct ps_buffer *out)
{
	uint32_t count = words ? classes->count - classes->numbers : classes->numbers;

	ps_put_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		if (words)
			ps_put_text(out, classes->text + classes->words[i]);
		else
			ps_put_f64(out, classes->labels[i]);
	return count;
}

/* Each must be new, and come last. */
void
ps_classes_decode(struct ps_classes *classes, bool words, struct ps_bytes *in)
{
	for (uint32_t left = ps_get_count(in, sizeof(uint32_t)); left > 0 && !in->failed; left--) {
		char word[PS_MAX_CLASS_TEXT];
		struct ps_label label = { words ? NAN : ps_get_f64(in), word };
		int before = (int)classes->count;

		word[0] = '\0';
		if (words)
			ps_get_text(in, word, sizeof word);
		if (in->failed || !(words ? word[0] != '\0' : isfinite(label.number)) ||
		    !ps_classes_add(classes, label) || ps_classes_find(classes, label) != before)
			in->failed = true;
	}
}
