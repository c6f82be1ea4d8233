/* Whether a job's workers, or a job and its checkpoint, agree on what changes the result. */
#include "manager/core.h"

/* Return the line at text->at, without its line feed, and step over it. */
static struct ps_bytes
next_line(struct ps_bytes *text)
{
	const unsigned char *start = text->data + text->at;
	const unsigned char *end = memchr(start, '\n', text->size - text->at);
	size_t length = end ? (size_t)(end - start) : text->size - text->at;

	text->at += length + 1;
	return ps_bytes_of(start, length);
}

/* Fail unless the settings have this line, wherever it stands.  An option may have several. */
static int
require_line(struct ps_bytes settings, struct ps_bytes line, struct ps_error *err)
{
	const unsigned char *space = memchr(line.data, ' ', line.size);
	size_t option = space ? (size_t)(space - line.data) + 1 : line.size;
	struct ps_bytes different = { 0 };

	while (settings.at < settings.size) {
		struct ps_bytes other = next_line(&settings);

		if (other.size == line.size && memcmp(other.data, line.data, line.size) == 0)
			return 0;
		if (!different.data && other.size >= option &&
		    memcmp(other.data, line.data, option) == 0)
			different = other;
	}
	if (different.size == 0)
		return ps_fail(err, "\"%.*s\" against its default", (int)line.size, line.data);
	return ps_fail(err, "\"%.*s\" against \"%.*s\"", (int)line.size, line.data,
	               (int)different.size, different.data);
}

static int
require_lines(struct ps_bytes settings, struct ps_bytes lines, struct ps_error *err)
{
	while (lines.at < lines.size)
		if (require_line(settings, next_line(&lines), err) < 0)
			return -1;
	return 0;
}

int
ps_job_params_compare(const struct ps_job_params *ours, const struct ps_job_params *theirs,
                      struct ps_error *err)
{
	if (require_lines(ours->settings, theirs->settings, err) < 0 ||
	    require_lines(theirs->settings, ours->settings, err) < 0)
		return -1;
	if (ours->staleness != theirs->staleness)
		return ps_fail(err, "another --staleness");
	return 0;
}
