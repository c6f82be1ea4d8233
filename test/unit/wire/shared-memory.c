/* Channels in shared memory, with both ends in this process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cmocka.h>
#include <sodium.h>

#include "wire/proto/message.h"
#include "wire/transport/shared-memory.h"

enum {
	LARGE = 3 << 20,
	FILE_SIZE = 2 * (PS_MAX_MESSAGE + (64 << 10)),
	BOUNCES = 200,
	NOBODY = 65534
};

static struct ps_shared_set callers, servers;
static struct ps_shared_offer offer;
static struct ps_shared_channel *caller, *server;
static struct ps_bytes got;

/* A server accepts a channel at one wait, and maps it at the next. */
static void
settle(void)
{
	struct pollfd polls[PS_MAX_SHARED_POLLS];

	for (int i = 0; i < 4; i++)
		ps_shared_wait(i < 3 ? &servers : &callers, polls, 0, 0);
}

static int
set_up(void **unused)
{
	(void)unused;
	callers = servers = (struct ps_shared_set){ 0 };
	offer = *ps_shared_listen(&servers);
	caller = ps_shared_connect(&callers, &offer, &callers);
	assert_false(ps_shared_is_open(caller));
	settle();
	server = servers.channels[0];
	return ps_shared_is_open(caller) ? 0 : -1;
}

static int
tear_down(void **unused)
{
	(void)unused;
	ps_shared_set_free(&callers);
	ps_shared_set_free(&servers);
	return 0;
}

static void
pass(struct ps_shared_channel *from, struct ps_shared_channel *to, size_t size, bool in_place)
{
	struct ps_buffer message = in_place ? ps_shared_space(from, size) : (struct ps_buffer){ 0 };

	randombytes_buf(ps_put_space(&message, size), size % 1000);
	memset(message.data + size % 1000, (int)size, size - size % 1000);
	assert_int_equal(message.borrowed, in_place);
	assert_false(ps_shared_receive(to, &got));
	ps_shared_send(from, ps_buffer_bytes(&message));
	assert_true(ps_shared_receive(to, &got));
	assert_int_equal(got.size, size);
	assert_int_equal(memcmp(got.data, message.data, size), 0);
	assert_false(ps_shared_receive(to, &(struct ps_bytes){ 0 }));
	ps_buffer_free(&message);
}

static void
messages_of_any_size_arrive_once(void **unused)
{
	(void)unused;
	for (size_t size = 0; size < LARGE; size = 2 * size + 1) {
		pass(caller, server, size, size % 3);
		pass(server, caller, size + 65, size % 5);
	}
}

/* Pauses around the time of a spin meet the reader as it goes to sleep. */
static void
bounce(struct ps_shared_set *set, struct ps_shared_channel *channel, int *wrong)
{
	struct pollfd polls[PS_MAX_SHARED_POLLS];
	struct ps_bytes in;

	for (uint32_t i = 0; i < BOUNCES; i++) {
		int64_t until_us = ps_now_us() + 10 * PS_SECOND;

		if (channel == caller)
			ps_shared_send(channel, ps_bytes_of(&i, sizeof i));
		while (!ps_shared_receive(channel, &in))
			ps_shared_wait(set, polls, 0, 10 * PS_SECOND);
		*wrong += ps_get_u32(&in) != i || ps_now_us() >= until_us;
		usleep(i % 8 * 70);
		if (channel == server)
			ps_shared_send(channel, ps_bytes_of(&i, sizeof i));
	}
}

static void *
echo(void *wrong)
{
	bounce(&servers, server, wrong);
	return NULL;
}

static void
a_sleeper_is_always_woken(void **unused)
{
	int wrong[2] = { 0 };
	pthread_t thread;

	(void)unused;
	assert_int_equal(pthread_create(&thread, NULL, echo, &wrong[1]), 0);
	bounce(&callers, caller, &wrong[0]);
	pthread_join(thread, NULL);
	assert_int_equal(wrong[0] + wrong[1], 0);
}

static void
a_request_outlasts_its_caller_until_it_is_answered(void **unused)
{
	(void)unused;
	ps_shared_send(caller, ps_bytes_of("request", 7));
	assert_true(ps_shared_receive(server, &got));
	ps_shared_close(caller);
	settle();
	assert_memory_equal(got.data, "request", 7);
	ps_shared_send(server, got);
	settle();
	assert_null(servers.channels[0]);
}

static void
a_reply_outlasts_its_server(void **unused)
{
	(void)unused;
	pass(caller, server, 1, false);
	ps_shared_send(server, ps_bytes_of("reply", 5));
	ps_shared_set_free(&servers);
	settle();
	assert_false(ps_shared_is_open(caller));
	assert_true(ps_shared_receive(caller, &got));
	assert_memory_equal(got.data, "reply", 5);
}

static void
the_pages_of_one_large_message_are_given_back(void **unused)
{
	const volatile unsigned char *last;

	(void)unused;
	pass(caller, server, LARGE + 1, true);
	last = got.data + LARGE;
	assert_int_equal(*last, 1);
	for (int i = 0; i < 100; i++) {
		pass(server, caller, 10, true);
		pass(caller, server, 10, true);
	}
	assert_int_equal(*last, 0);
	pass(server, caller, 10, true);
	pass(caller, server, LARGE, true);
}

static void
channels_are_bounded(void **unused)
{
	(void)unused;
	for (int i = 1; i < PS_MAX_SHARED_CHANNELS; i++) {
		assert_non_null(ps_shared_listen(&servers));
		assert_non_null(ps_shared_connect(&callers, &offer, &callers));
		settle();
	}
	assert_null(ps_shared_listen(&servers));
	assert_null(ps_shared_connect(&callers, &offer, &callers));
	ps_shared_close(caller);
	settle();
	assert_non_null(ps_shared_listen(&servers));
}

/* Call as formats/wire.md says, and return whether the server takes the channel. */
static bool
is_taken(off_t size, int seals, uid_t user)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = "\0ps-" };
	int file = memfd_create("test", MFD_ALLOW_SEALING), fd = socket(AF_UNIX, SOCK_STREAM, 0);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = { 0 };
	struct iovec password = { offer.password, sizeof offer.password };
	struct msghdr message = { .msg_iov = &password,
		                  .msg_iovlen = 1,
		                  .msg_control = control,
		                  .msg_controllen = sizeof control };
	struct cmsghdr header = { .cmsg_len = CMSG_LEN(sizeof file),
		                  .cmsg_level = SOL_SOCKET,
		                  .cmsg_type = SCM_RIGHTS };
	uid_t own = geteuid();
	uint32_t taken;

	assert_int_equal(ftruncate(file, size), 0);
	assert_int_equal(fcntl(file, F_ADD_SEALS, seals), 0);
	sodium_bin2hex(address.sun_path + 4, 33, offer.name, sizeof offer.name);
	memcpy(control, &header, sizeof header);
	memcpy(control + CMSG_LEN(0), &file, sizeof file);
	assert_int_equal(seteuid(user), 0);
	assert_int_equal(connect(fd, (struct sockaddr *)&address, 2 + 4 + 32), 0);
	assert_int_equal(seteuid(own), 0);
	assert_int_equal(sendmsg(fd, &message, 0), sizeof offer.password);
	settle();
	assert_int_equal(pread(file, &taken, sizeof taken, 12), sizeof taken);
	close(file);
	close(fd);
	return taken;
}

static void
a_channel_takes_the_password_and_a_file_that_cannot_shrink(void **unused)
{
	(void)unused;
	assert_true(is_taken(FILE_SIZE, F_SEAL_SHRINK, geteuid()));
	assert_false(is_taken(FILE_SIZE, F_SEAL_GROW, geteuid()));
	assert_false(is_taken(FILE_SIZE - 1, F_SEAL_SHRINK, geteuid()));
	offer.password[15] ^= 1;
	assert_false(is_taken(FILE_SIZE, F_SEAL_SHRINK, geteuid()));
}

static void
another_user_gets_no_channel(void **unused)
{
	(void)unused;
	if (geteuid() != 0)
		skip();
	assert_false(is_taken(FILE_SIZE, F_SEAL_SHRINK, NOBODY));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(messages_of_any_size_arrive_once),
		TEST(a_sleeper_is_always_woken),
		TEST(a_request_outlasts_its_caller_until_it_is_answered),
		TEST(a_reply_outlasts_its_server),
		TEST(the_pages_of_one_large_message_are_given_back),
		TEST(channels_are_bounded),
		TEST(a_channel_takes_the_password_and_a_file_that_cannot_shrink),
		TEST(another_user_gets_no_channel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
