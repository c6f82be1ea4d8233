#include "io/remote/http/curl.h"

#include <dlfcn.h>
#include <pthread.h>

#include "base/util.h"

#define SYMBOL(name) { "curl_" #name, &ps_curl.name },

struct ps_curl ps_curl;

static struct ps_error failure;

static int
find_functions(void *library)
{
	static const struct {
		const char *name;
		void *pointer;
	} symbols[] = { PS_CURL_FUNCTIONS(SYMBOL) };

	for (size_t i = 0; i < PS_COUNT(symbols); i++) {
		void *function = dlsym(library, symbols[i].name);

		if (!function)
			return ps_fail(&failure, "libcurl is too old: it lacks %s",
			               symbols[i].name);
		memcpy(symbols[i].pointer, &function, sizeof function);
	}
	return 0;
}

static void
load(void)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY);

	if (!library)
		library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY); /* Debian's other build */
	if (!library)
		(void)ps_fail(&failure, "URLs need libcurl.so.4; install it (%s)", dlerror());
	else if (find_functions(library) == 0 && ps_curl.global_init(CURL_GLOBAL_DEFAULT) != 0)
		(void)ps_fail(&failure, "libcurl cannot start");
}

int
ps_curl_load(struct ps_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	if (!failure.kind)
		return 0;
	*err = failure;
	return -1;
}
