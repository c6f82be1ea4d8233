/* libcurl, loaded at first use: with its thirty libraries it would slow every program's start. */
#ifndef PS_IO_REMOTE_HTTP_CURL_H
#define PS_IO_REMOTE_HTTP_CURL_H

#include <curl/curl.h>

#include "base/error.h"

#define PS_CURL_FUNCTIONS(F)                                                                       \
	F(global_init)                                                                             \
	F(version_info)                                                                            \
	F(easy_init)                                                                               \
	F(easy_reset)                                                                              \
	F(easy_setopt)                                                                             \
	F(easy_getinfo)                                                                            \
	F(easy_strerror)                                                                           \
	F(easy_cleanup)                                                                            \
	F(multi_init)                                                                              \
	F(multi_add_handle)                                                                        \
	F(multi_remove_handle)                                                                     \
	F(multi_perform)                                                                           \
	F(multi_poll)                                                                              \
	F(multi_info_read)                                                                         \
	F(multi_cleanup)                                                                           \
	F(slist_append)                                                                            \
	F(slist_free_all)

#define PS_CURL_POINTER(name) __typeof__(curl_##name) *(name);

struct ps_curl {
	PS_CURL_FUNCTIONS(PS_CURL_POINTER)
};

/* Filled once ps_curl_load has succeeded.  Any thread may call that, at any time. */
extern struct ps_curl ps_curl;

int ps_curl_load(struct ps_error *err);

#endif
