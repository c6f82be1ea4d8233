/* Sockets and the processes that own them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <sodium.h>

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

/* A caller, and a server that holds each request until the test answers it. */
static struct ps_contact contact;
static struct ps_net *caller, *server;
static struct ps_link to_server;
static struct ps_buffer request, reply;
static void *ticket;

static int64_t
on_tick(struct ps_node *node)
{
	(void)node;
	return PS_NEVER;
}

static void
on_request(struct ps_node *node, void *given, struct ps_buffer *message)
{
	(void)node;
	ticket = given;
	request = ps_buffer_take(message);
}

static void
on_reply(struct ps_link *link, struct ps_bytes in)
{
	(void)link;
	assert_int_equal((uintptr_t)in.data % 8, 0);
	ps_buffer_set(&reply, in.data, in.size);
}

static void
open_nets(bool on_tcp, bool has_key)
{
	static struct ps_node node = { on_request, on_tick };
	struct ps_error error;

	contact =
	    (struct ps_contact){ .manager = "ipc:///none", .has_key = has_key, .insecure = true };
	to_server = (struct ps_link){ .address = "tcp://127.0.0.1:0", .on_reply = on_reply };
	if (!on_tcp)
		snprintf(to_server.address, PS_ADDRESS_SIZE, "ipc:///tmp/ps-test.%d",
		         (int)getpid());
	assert_int_equal(ps_sockets_open(&caller, &contact, &error), 0);
	assert_int_equal(ps_sockets_open(&server, &contact, &error), 0);
	assert_int_equal(ps_sockets_listen(server, to_server.address, &error), 0);
	caller->node = server->node = &node;
}

static void
close_nets(void)
{
	ps_link_close(caller, &to_server);
	caller->free(caller);
	server->free(server);
	ps_buffer_free(&reply);
}

static void
poll_both(void)
{
	struct ps_error error;

	assert_int_equal(caller->poll(caller, 100, &error), 0);
	assert_int_equal(server->poll(server, 100, &error), 0);
	assert_true(caller->now_us < 20 * PS_SECOND);
}

/* Its body is size bytes of one value, of which room is reserved for a part. */
static void
send_request(size_t size, size_t reserved, int value)
{
	struct ps_buffer message = { 0 };

	ps_header_put(&message, (struct ps_message_header){ .type = PS_REQUEST_PULL });
	ps_link_reserve(caller, &to_server, &message, reserved);
	memset(ps_put_space(&message, size), value, size);
	ps_link_send(caller, &to_server, &message);
	for (ticket = NULL; !ticket;)
		poll_both();
	assert_int_equal((uintptr_t)request.data % 8, 0);
}

static void
echo(void *to, struct ps_buffer *message, size_t reserved)
{
	struct ps_buffer answer = { 0 };

	ps_net_reserve_reply(server, to, &answer, reserved);
	ps_put(&answer, message->data, message->size);
	ps_buffer_free(message);
	ps_net_reply(server, to, &answer);
}

static void
expect_reply(size_t size, int value)
{
	const size_t header = 24;
	size_t same = 0;

	while (to_server.busy)
		poll_both();
	assert_int_equal(reply.size, header + size);
	for (size_t i = 0; i < size; i++)
		same += reply.data[header + i] == value;
	assert_int_equal(same, size);
}

/* Return whether the last went through shared memory, where a message has no framing. */
static bool
exchange_many(void)
{
	uint64_t sent = 0;

	for (int i = 0; i < 20; i++) {
		size_t size = ((size_t)1 << i) - 1;

		sent = caller->bytes_sent;
		send_request(size, i % 2 ? size : 0, i);
		echo(ticket, &request, i % 3 ? size : 0);
		expect_reply(size, i);
	}
	return caller->bytes_sent - sent == reply.size;
}

static void
only_a_unix_socket_moves_to_shared_memory(void **unused)
{
	(void)unused;
	for (int i = 0; i < 4; i++) {
		open_nets(i & 1, i & 2);
		assert_int_equal(exchange_many(), !(i & 1));
		close_nets();
	}
}

static void
a_child_cannot_speak_through_its_parents_memory(void **unused)
{
	struct ps_buffer message = { 0 };
	struct ps_error error;
	int status;

	(void)unused;
	open_nets(false, false);
	assert_true(exchange_many());
	if (fork() == 0) {
		ps_link_reserve(caller, &to_server, &message, 100);
		ps_header_put(&message, (struct ps_message_header){ .type = PS_REQUEST_PULL });
		ps_link_send(caller, &to_server, &message);
		_exit(caller->poll(caller, 0, &error) < 0 && strstr(error.text, "forked"));
	}
	assert_true(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 1);
	ticket = NULL;
	poll_both();
	assert_null(ticket);
	assert_true(exchange_many());
	close_nets();
}

static void
a_link_that_cannot_share_memory_stays_on_its_socket(void **unused)
{
	struct rlimit usual;

	(void)unused;
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 << 20, usual.rlim_max });
	open_nets(false, true);
	assert_false(exchange_many());
	close_nets();
	setrlimit(RLIMIT_FSIZE, &usual);
}

static void
a_late_reply_is_not_taken_for_the_next(void **unused)
{
	struct ps_buffer first;
	void *first_ticket;

	(void)unused;
	open_nets(false, true);
	assert_true(exchange_many());
	send_request(100, 100, 1);
	first = request;
	first_ticket = ticket;
	ps_link_close(caller, &to_server);
	assert_true(exchange_many());
	send_request(100, 100, 2);
	assert_int_equal(first.data[first.size - 1], 1);
	echo(first_ticket, &first, 100);
	poll_both();
	assert_true(to_server.busy);
	echo(ticket, &request, 100);
	expect_reply(100, 2);
	close_nets();
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_cannot_connect_while_its_parent_is_connected),
		cmocka_unit_test(only_a_unix_socket_moves_to_shared_memory),
		cmocka_unit_test(a_child_cannot_speak_through_its_parents_memory),
		cmocka_unit_test(a_link_that_cannot_share_memory_stays_on_its_socket),
		cmocka_unit_test(a_late_reply_is_not_taken_for_the_next),
	};

	if (sodium_init() < 0)
		return 1;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
