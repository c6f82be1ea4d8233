/* UTF-8, through utf8proc.  Nothing here depends on the locale. */
#ifndef PS_DATA_LEX_UNICODE_H
#define PS_DATA_LEX_UNICODE_H

#include "data/lex/str.h"

#define PS_UTF8_SIZE 4
#define PS_ENCODING_ADVICE "name the file's encoding with --encoding"
#define PS_NUL_BYTE "a NUL byte: this is binary data, not text; if it is text, " PS_ENCODING_ADVICE

/* Take a character.  A byte that does not start a valid one is taken alone, as U+FFFD. */
uint32_t ps_utf8_take(const char **at, const char *end);

/* Write a character, and return what follows it. */
char *ps_utf8_put(char *to, uint32_t c);

/* Whether every byte is from 1 to 127. */
bool ps_is_ascii(struct ps_str text);

/* Fail unless the text is UTF-8 without a NUL. */
int ps_check_utf8(struct ps_str text, struct ps_error *err);

/* Check a line, compose it and make its no-break spaces plain, in room if it must change. */
int ps_clean_line(struct ps_str *line, bool is_v1, struct ps_buffer *room, struct ps_error *err);

/* Fold the case of clean text, in room. */
int ps_fold_text(struct ps_str *text, struct ps_buffer *room, struct ps_error *err);

/* The same in so many words of room.  Text that is too long or not valid stays as it is. */
struct ps_str ps_fold_short(struct ps_str text, int32_t *room, size_t words);

/* Whether they are equal but for letter case and composition. */
bool ps_same_word(const char *a, const char *b);

/* What a character is to the words around it. */
enum ps_char_class {
	PS_CHAR_SEPARATOR,
	PS_CHAR_LETTER,
	PS_CHAR_WORD /* a word by itself: an ideograph, or a picture */
};

enum ps_char_class ps_char_class(uint32_t c, enum ps_char_class before);

/* Version 1 of the keys knows less of Unicode; its records and models are still read.  It folds the
 * Latin, Greek and Cyrillic alphabets, which never grow in UTF-8.  Only what is not ASCII has a
 * class. */
uint32_t ps_v1_fold(uint32_t c);
enum ps_char_class ps_v1_char_class(uint32_t c);

#endif
