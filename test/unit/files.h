/* A scratch folder as the working directory, for tests that read and write files. */
#ifndef PS_TEST_FILES_H
#define PS_TEST_FILES_H

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/error.h"

static __attribute__((unused)) struct ps_error error;

#define assert_ok(call)                                                                            \
	do {                                                                                       \
		if ((call) < 0)                                                                    \
			fail_msg("%s", error.text);                                                \
	} while (0)

#define assert_fails(call, words)                                                                  \
	do {                                                                                       \
		assert_true((call) < 0);                                                           \
		if (!strstr(error.text, words))                                                    \
			fail_msg("expected \"%s\" in: %s", words, error.text);                     \
	} while (0)

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static inline int
enter_scratch(void **state)
{
	static char folder[4096];

	snprintf(folder, sizeof folder, "%s/ps-test-XXXXXX",
	         getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	*state = folder;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status;
	(void)kind;
	(void)place;
	return remove(path);
}

static inline int
leave_scratch(void **state)
{
	return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* A new pipe: the path of its reading end, and its two descriptors. */
struct test_pipe {
	char path[32];
	int ends[2];
};

static inline struct test_pipe
open_pipe(const char *text)
{
	struct test_pipe p;

	assert_int_equal(pipe(p.ends), 0);
	snprintf(p.path, sizeof p.path, "/dev/fd/%d", p.ends[0]);
	assert_int_equal(write(p.ends[1], text, strlen(text)), strlen(text));
	return p;
}

#endif
