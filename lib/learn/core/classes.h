/* The labels that a classifier tells apart. */
#ifndef PS_LEARN_CORE_CLASSES_H
#define PS_LEARN_CORE_CLASSES_H

#include "base/bytes.h"
#include "base/error.h"
#include "data/record/block.h"

enum {
	PS_MAX_CLASSES = 4096,
	PS_MAX_CLASS_TEXT = 128 << 10, /* bytes in all */
	PS_CLASS_LIST_SIZE = 300
};

/* Zero it to start.  The numbers come first, ascending; then the words, in the order of bytes. */
struct ps_classes {
	uint32_t count, numbers;
	double labels[PS_MAX_CLASSES];  /* of the numbers */
	uint32_t words[PS_MAX_CLASSES]; /* of the others, offsets into text */
	uint32_t text_size;
	char text[PS_MAX_CLASS_TEXT];
};

struct ps_label ps_class_label(const struct ps_classes *classes, uint32_t index);

/* The label's index, or -1. */
int ps_classes_find(const struct ps_classes *classes, struct ps_label label);

/* The same, but a word may be spelled in another case. */
int ps_classes_match(const struct ps_classes *classes, struct ps_label label);

/* The label as a number of clicks: true and yes are 1, false and no are 0, other words NaN. */
double ps_label_as_count(struct ps_label label);

/* Add a label unless it is there.  Return false if there is no room for it. */
bool ps_classes_add(struct ps_classes *classes, struct ps_label label);

/* Read two or more labels with commas between; anything else is a usage error. */
int ps_classes_parse(struct ps_classes *classes, const char *list, struct ps_error *err);

/* Write the list for a message, cut short with "..." if need be, and return text. */
const char *ps_classes_text(const struct ps_classes *classes, char text[PS_CLASS_LIST_SIZE]);

/* Equal for equal classes. */
uint64_t ps_classes_hash(const struct ps_classes *classes);

/* The numbers and the words are encoded apart; return how many.  Bad bytes set in->failed. */
uint32_t ps_classes_encode(const struct ps_classes *classes, bool words, struct ps_buffer *out);
void ps_classes_decode(struct ps_classes *classes, bool words, struct ps_bytes *in);

#endif
