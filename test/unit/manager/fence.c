/* What a deposed manager can still do to the checkpoints: nothing. */
#include "../files.h"

#include "io/local/descriptor.h"
#include "io/output.h"
#include "manager/daemon/fence.h"

static bool
is_manifest(void *context, const char *name)
{
	(void)context;
	return name[0] == '.' || strcmp(name, "manifest") == 0;
}

static int
write_as(const struct ps_fence *fence, const char *path, const char *text)
{
	return ps_fence_write(fence, path, ps_bytes_of(text, strlen(text) + 1), &error);
}

static void
a_later_term_shuts_out_an_earlier_one(void **state)
{
	struct ps_fence old = { 0 }, late = { 0 }, new = { 0 };
	struct ps_buffer file = { 0 };

	(void)state;
	assert_fails(write_as(&old, "job/manifest", "old"), "cannot use this directory");
	assert_ok(ps_fence_create(&old, ".", 9, &error));
	assert_ok(write_as(&old, "job/manifest", "old"));
	assert_ok(ps_file_replace(".term-9/new", "half done", 9, false, &error));

	assert_ok(ps_fence_create(&new, ".", 11, &error));
	assert_ok(ps_fence_create(&late, ".", 10, &error));
	assert_ok(write_as(&new, "job/manifest", "new"));
	assert_ok(write_as(&new, "job/piece", "new"));
	assert_fails(write_as(&old, "job/manifest", "old"), "No such file");
	ps_fence_prune(&old, "job", is_manifest, NULL);
	assert_int_equal(access("job/piece", F_OK), 0);

	ps_fence_prune(&new, "job", is_manifest, NULL);
	assert_int_equal(access("job/piece", F_OK), -1);
	assert_int_equal(ps_file_load("job/manifest", &file, &error), 1);
	assert_string_equal(file.data, "new");
	ps_fence_remove(&new);
	assert_int_equal(access(".term-11", F_OK), -1);
	ps_buffer_free(&file);
}

int
main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(a_later_term_shuts_out_an_earlier_one) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
