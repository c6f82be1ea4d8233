/* Text in another encoding, as UTF-8. */
#ifndef PS_IO_CODEC_ICONV_H
#define PS_IO_CODEC_ICONV_H

#include "io/channel/channel.h"

/* Fail, as bad usage, unless iconv knows the encoding. */
int ps_iconv_check(const char *encoding, struct ps_error *err);

/* As ps_codec_wrap.  The encoding's name is borrowed. */
int ps_iconv_wrap(struct ps_channel **channel, const char *encoding, struct ps_bytes head,
                  struct ps_error *err);

#endif
