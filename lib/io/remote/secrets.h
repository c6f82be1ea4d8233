/* Hiding the secrets of URLs that stand anywhere in a text. */
#ifndef PS_IO_REMOTE_SECRETS_H
#define PS_IO_REMOTE_SECRETS_H

/* A copy of a message or a shell command in which URLs are as ps_path_name shows them.
 * The caller frees it.  NULL if memory runs out. */
char *ps_hide_secrets(const char *text);

#endif
