/* Sockets and the processes that own them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "wire/transport/contact.h"
#include "wire/transport/sockets.h"

static const struct ps_contact nobody;

static bool
child_is_refused(void)
{
	struct ps_error error;
	struct ps_net *net;
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(ps_sockets_open(&net, &nobody, &error) < 0 && strstr(error.text, "forked"));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void
a_child_cannot_connect_while_its_parent_is_connected(void **unused)
{
	struct ps_error error;
	struct ps_net *net;

	(void)unused;
	assert_int_equal(ps_sockets_open(&net, &nobody, &error), 0);
	assert_true(child_is_refused());
	net->free(net);
	assert_false(child_is_refused());
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_cannot_connect_while_its_parent_is_connected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
