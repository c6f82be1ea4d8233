/* The processes from which this one descends, which tell what a launcher's variables do not. */
#ifndef PS_RUN_ANCESTORS_H
#define PS_RUN_ANCESTORS_H

#include <stdbool.h>

#define PS_WORD_SIZE 320

/* Find the nearest whose command line has the label, and copy the word that follows it. */
bool ps_ancestor_word(const char *label, char word[PS_WORD_SIZE]);

#endif
