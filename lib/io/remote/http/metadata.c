#include "io/remote/http/metadata.h"

#include <arpa/inet.h>

#include "base/util.h"

bool
ps_is_metadata_address(const struct sockaddr *address)
{
	static const char *const barred[] = { "169.254.169.254", "169.254.170.2", "169.254.170.23",
		                              "fd00:ec2::254", "fd00:ec2::23" };
	char text[INET6_ADDRSTRLEN] = "";
	const char *plain;

	if (address->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text,
		          sizeof text);
	else if (address->sa_family == AF_INET6)
		inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text,
		          sizeof text);
	plain = strncmp(text, "::ffff:", 7) == 0 ? text + 7 : text;
	for (size_t i = 0; i < PS_COUNT(barred); i++)
		if (strcmp(plain, barred[i]) == 0)
			return true;
	return false;
}
