/*
 * usage: floor socket|nanomsg TRIPS BYTES_OUT BYTES_BACK
 *        floor read FILE
 *        floor products STEPS
 * Print the seconds of work that no program could avoid: round trips to another process over
 * loopback TCP, by a plain socket or by nanomsg; reading a cached file; or the matrix products of
 * 784-256-128-10 in batches of 128, on one thread.
 */
#include <err.h>
#include <fcntl.h>
#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/time.h"
#include "base/util.h"
#include "compute/cpu/blas.h"
#include "wire/transport/address.h"

enum {
	WARM_UP = 10,
	BATCH = 128,
	CHUNK = 128 << 10
};

/* One end of a connection.  A plain socket's listener is made before the fork. */
struct end {
	bool is_plain;
	int socket;
	char *buffer;
};

static struct ps_error error;

static void
move(struct end end, size_t size, bool sending)
{
	for (size_t done = 0; done < size;) {
		ssize_t part;

		if (end.is_plain)
			part = sending ? write(end.socket, end.buffer + done, size - done)
			               : read(end.socket, end.buffer + done, size - done);
		else
			part = sending ? nn_send(end.socket, end.buffer, size, 0)
			               : nn_recv(end.socket, end.buffer, size, 0);
		if (part <= 0)
			err(1, "the connection broke");
		done += (size_t)part;
	}
}

static int
open_plain(int listener, bool serves)
{
	struct sockaddr_in place;
	socklen_t size = sizeof place;
	int fd = serves ? accept(listener, NULL, NULL) : socket(AF_INET, SOCK_STREAM, 0), on = 1;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
	    getsockname(listener, (struct sockaddr *)&place, &size) < 0 ||
	    (!serves && connect(fd, (struct sockaddr *)&place, size) < 0))
		err(1, "cannot connect");
	return fd;
}

static int
open_nanomsg(const char *address, bool serves)
{
	int socket = nn_socket(AF_SP, serves ? NN_REP : NN_REQ), on = 1, any_size = -1;

	if (socket < 0 || nn_setsockopt(socket, NN_TCP, NN_TCP_NODELAY, &on, sizeof on) < 0 ||
	    nn_setsockopt(socket, NN_SOL_SOCKET, NN_RCVMAXSIZE, &any_size, sizeof any_size) < 0 ||
	    (serves ? nn_bind : nn_connect)(socket, address) < 0)
		errx(1, "%s: %s", address, nn_strerror(nn_errno()));
	return socket;
}

static int64_t
echo(bool is_plain, size_t trips, size_t out, size_t back)
{
	struct sockaddr_in loopback = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct end end = { is_plain, .buffer = calloc(1, PS_MAX(out, back)) };
	char address[PS_ADDRESS_SIZE] = "tcp://127.0.0.1:0";
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int64_t start_us = 0, took_us;
	pid_t server;

	if (!end.buffer || listener < 0 ||
	    bind(listener, (struct sockaddr *)&loopback, sizeof loopback) < 0 ||
	    listen(listener, 1) < 0 || ps_address_pick_port(address, &error) < 0 ||
	    (server = fork()) < 0)
		err(1, "cannot start the server");
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	end.socket =
	    is_plain ? open_plain(listener, server == 0) : open_nanomsg(address, server == 0);
	if (server == 0)
		for (;;) {
			move(end, out, false);
			move(end, back, true);
		}
	for (size_t trip = 0; trip < WARM_UP + trips; trip++) {
		if (trip == WARM_UP)
			start_us = ps_now_us();
		move(end, out, true);
		move(end, back, false);
	}
	took_us = ps_now_us() - start_us;
	kill(server, SIGKILL);
	waitpid(server, NULL, 0);
	free(end.buffer);
	return took_us;
}

static int64_t
read_through(const char *path)
{
	static char chunk[CHUNK];
	int64_t start_us = ps_now_us();
	int fd = open(path, O_RDONLY);
	ssize_t got = fd < 0 ? -1 : 1;

	while (got > 0)
		got = read(fd, chunk, sizeof chunk);
	if (got < 0)
		err(1, "%s", path);
	close(fd);
	return ps_now_us() - start_us;
}

static int64_t
multiply(size_t steps)
{
	static const uint32_t units[] = { 784, 256, 128, 10 };
	static float a[784 * 256], b[784 * 256], out[784 * 256];
	int64_t start_us;

	if (ps_blas_load(1, &error) < 0)
		errx(1, "%s", error.text);
	for (size_t i = 0; i < PS_COUNT(a); i++)
		a[i] = b[i] = 1;
	start_us = ps_now_us();
	for (size_t step = 0; step < steps; step++) {
		for (size_t l = 1; l < PS_COUNT(units); l++) {
			const struct ps_gemm products[] = {
				{ BATCH, units[l], units[l - 1], false, false, a, b, out },
				{ units[l - 1], units[l], BATCH, true, false, a, b, out },
				{ BATCH, units[l - 1], units[l], false, true, a, b, out },
			};

			/* The inputs need no slopes. */
			for (size_t i = 0; i < PS_COUNT(products) - (l == 1); i++)
				ps_blas_multiply(&products[i]);
		}
	}
	return ps_now_us() - start_us;
}

static size_t
number(const char *text)
{
	return PS_MAX(strtoull(text, NULL, 10), 1);
}

int
main(int argc, char *argv[])
{
	const char *work = argc > 1 ? argv[1] : "";
	int64_t took_us;

	if (argc == 5 && (strcmp(work, "socket") == 0 || strcmp(work, "nanomsg") == 0))
		took_us = echo(work[0] == 's', number(argv[2]), number(argv[3]), number(argv[4]));
	else if (argc == 3 && strcmp(work, "read") == 0)
		took_us = read_through(argv[2]);
	else if (argc == 3 && strcmp(work, "products") == 0)
		took_us = multiply(number(argv[2]));
	else
		errx(2, "usage: floor socket|nanomsg TRIPS OUT BACK | read FILE | products STEPS");
	printf("seconds\t%f\n", (double)took_us / PS_SECOND);
	return 0;
}
