/* What version 1 of the reading knows of Unicode.  Its records and models have keys made so. */
#ifndef PS_DATA_LEX_UNICODE_V1_H
#define PS_DATA_LEX_UNICODE_V1_H

#include "data/lex/unicode.h"

/* Lower case, for the Latin, Greek and Cyrillic alphabets.  It never grows in UTF-8. */
uint32_t ps_v1_fold(uint32_t c);

/* The one character, below U+0180, for an ASCII letter with a combining accent; or 0. */
uint32_t ps_v1_compose(char letter, uint32_t accent);

/* Of a character that is not ASCII. */
enum ps_char_class ps_v1_char_class(uint32_t c);

#endif
