/* An XML document as a flat list of its elements, each where it ends. */
#ifndef PS_IO_REMOTE_S3_XML_H
#define PS_IO_REMOTE_S3_XML_H

#include "base/bytes.h"
#include "base/error.h"

struct ps_xml_element {
	const char *path; /* as "/Error/Code" */
	const char *text; /* what follows its last child */
};

/* Replace the contents of *xml, which the caller frees. */
int ps_xml_parse(struct ps_buffer *xml, struct ps_bytes document, struct ps_error *err);

/* Step a zeroed element through the list; false at the end. */
bool ps_xml_next(const struct ps_buffer *xml, struct ps_xml_element *element);

/* The text of the first element at path, or NULL. */
const char *ps_xml_find(const struct ps_buffer *xml, const char *path);

#endif
