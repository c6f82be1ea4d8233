/* Sending S3 requests, and decoding their errors. */
#include <stdlib.h>

#include "base/util.h"
#include "io/remote/range.h"
#include "io/remote/s3/s3.h"

static void
add_advice(const struct ps_http *h, const struct ps_aws *aws, struct ps_error *err)
{
	const char *region = ps_http_header(h, "x-amz-bucket-region");

	if (region[0] && strcmp(region, aws->region) != 0)
		(void)ps_fail(err, "%s; set AWS_REGION=%s", err->text, region);
	else if (ps_http_status(h) == 403 && !aws->key[0])
		(void)ps_fail(err,
		              "%s; no keys were found: set AWS_ACCESS_KEY_ID and "
		              "AWS_SECRET_ACCESS_KEY",
		              err->text);
}

/* Return 0 if xml is no error document. */
static int
quote_error(const struct ps_buffer *xml, struct ps_s3_call *call, const char *token,
            struct ps_error *err)
{
	static const char *const transient[] = { "BadDigest",          "InternalError",
		                                 "OperationAborted",   "RequestTimeout",
		                                 "ServiceUnavailable", "SlowDown" };
	const char *code = ps_xml_find(xml, "/Error/Code");
	const char *message = ps_xml_find(xml, "/Error/Message");

	if (!code)
		return 0;
	PS_SET_TEXT(call->code, code);
	ps_http_fail_message(err, call->code, message ? message : "", token);
	for (size_t i = 0; i < PS_COUNT(transient); i++)
		if (strcmp(code, transient[i]) == 0)
			return PS_AGAIN;
	return -1;
}

static int
read_error(struct ps_http *h, struct ps_s3_call *call, const struct ps_aws *aws,
           struct ps_error *err)
{
	struct ps_buffer xml = { 0 };
	struct ps_error ignored;
	struct ps_bytes body;
	int status = ps_http_body(h, &body, call->retry.cancel, err);

	if (status < 0)
		return status;
	status = ps_http_fail_status(h, err);
	if (ps_xml_parse(&xml, body, &ignored) == 0 &&
	    quote_error(&xml, call, aws->token, err) == PS_AGAIN)
		status = PS_AGAIN;
	ps_buffer_free(&xml);
	add_advice(h, aws, err);
	return status;
}

/* Google's front end rewrites Accept-Encoding, so that is not signed. */
static int
send_signed(struct ps_http **out, const struct ps_s3_call *call, const struct ps_aws *aws,
            const char *address, const struct ps_buffer *lines, struct ps_error *err)
{
	struct ps_http_request request = { .method = call->method,
		                           .url = address,
		                           .headers = { call->accepts_gzip ? "Accept-Encoding: gzip"
		                                                           : NULL },
		                           .range = call->range,
		                           .body = call->body,
		                           .path_as_is = true,
		                           .ca_file = aws->ca_file[0] ? aws->ca_file : NULL,
		                           .cancel = call->retry.cancel };

	for (size_t i = 1, at = 0; at < lines->size; at += strlen(request.headers[i++]) + 1)
		request.headers[i] = (const char *)lines->data + at;
	return ps_http_start(out, &request, err);
}

static int
send_request(struct ps_http **out, const struct ps_s3_call *call, const struct ps_aws *aws,
             struct ps_error *err)
{
	struct ps_sigv4_request request = { .method = call->method,
		                            .payload = "UNSIGNED-PAYLOAD",
		                            .time = time(NULL),
		                            .headers = { call->headers[0], call->headers[1] } };
	struct ps_buffer address = { 0 }, lines = { 0 };
	struct ps_url *url;
	int status;

	ps_aws_put_address(&address, aws, call->url);
	if (call->query)
		ps_put_printf(&address, "?%s", ps_buffer_text(call->query));
	address.failed |= call->query && call->query->failed;
	request.url = url = address.failed ? NULL : ps_url_parse(ps_buffer_text(&address));
	if (url)
		ps_sigv4_put_headers(&lines, &request, aws);
	status = !url || lines.failed
	             ? ps_fail_memory(err)
	             : send_signed(out, call, aws, ps_buffer_text(&address), &lines, err);
	free(url);
	ps_buffer_free(&address);
	ps_buffer_free(&lines);
	return status;
}

/* The settings are read each time, so a long job picks up keys that were renewed in the file. */
int
ps_s3_send_once(struct ps_http **out, struct ps_s3_call *call, struct ps_error *err)
{
	struct ps_aws aws;
	int status;

	*out = NULL;
	call->code[0] = '\0';
	status = ps_aws_load(&aws, err) < 0 ? -1 : send_request(out, call, &aws, err);
	call->status = status == 0 ? ps_http_status(*out) : 0;
	if (status == 0 && call->status / 100 != 2)
		status = read_error(*out, call, &aws, err);
	ps_aws_free(&aws);
	return status;
}

/* A slow call answers 200 at once, and may then still fail. */
static int
read_response(struct ps_http *h, struct ps_s3_call *call, struct ps_error *err)
{
	struct ps_byte_range sent_range;
	struct ps_bytes body;
	int status;

	if (call->info)
		return ps_range_read(h, call->info, &sent_range, err);
	status = ps_http_body(h, &body, call->retry.cancel, err);
	if (call->wanted_header)
		PS_SET_TEXT(call->wanted_value, ps_http_header(h, call->wanted_header));
	if (status < 0 || !call->xml)
		return status;
	return ps_xml_parse(call->xml, body, err) < 0 ? PS_AGAIN
	                                              : quote_error(call->xml, call, NULL, err);
}

int
ps_s3_send(struct ps_s3_call *call, struct ps_error *err)
{
	struct ps_http *h;
	int status;

	do {
		status = ps_s3_send_once(&h, call, err);
		if (status == 0)
			status = read_response(h, call, err);
		ps_http_end(&h);
	} while (ps_retry(&call->retry, &status, err));
	return status;
}
