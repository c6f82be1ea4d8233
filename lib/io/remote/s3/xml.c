/* S3's XML documents. */
#include <expat.h>

#include "io/remote/s3/s3.h"

enum {
	MAX_PATH_SIZE = 512
};

struct parse {
	XML_Parser parser;
	struct ps_buffer *xml;
	struct ps_buffer path, text;
};

static void
start_element(void *context, const char *name, const char **attributes)
{
	struct parse *p = context;

	(void)attributes;
	ps_put_u8(&p->path, '/');
	ps_put(&p->path, name, strlen(name));
	p->text.size = 0;
	if (p->path.failed || p->path.size > MAX_PATH_SIZE)
		XML_StopParser(p->parser, XML_FALSE);
}

static void
add_text(void *context, const char *text, int size)
{
	ps_put(&((struct parse *)context)->text, text, (size_t)size);
}

static void
end_element(void *context, const char *name)
{
	struct parse *p = context;

	if (p->path.failed)
		return;
	ps_put(p->xml, p->path.data, p->path.size);
	ps_put_u8(p->xml, 0);
	ps_put(p->xml, p->text.data, p->text.size);
	ps_put_u8(p->xml, 0);
	p->path.size -= strlen(name) + 1;
	p->text.size = 0;
}

int
ps_xml_parse(struct ps_buffer *xml, struct ps_bytes document, struct ps_error *err)
{
	struct parse p = { .parser = XML_ParserCreate(NULL), .xml = xml };
	size_t at = 0;
	int status = 0;

	ps_buffer_clear(xml);
	if (!p.parser)
		return ps_fail_memory(err);
	while (at < document.size && document.data[at] <= ' ') /* a slow server's keep-alive */
		at++;
	XML_SetUserData(p.parser, &p);
	XML_SetElementHandler(p.parser, start_element, end_element);
	XML_SetCharacterDataHandler(p.parser, add_text);
	if (XML_Parse(p.parser, (const char *)document.data + at, (int)(document.size - at),
	              XML_TRUE) != XML_STATUS_OK)
		status = ps_fail(err, "the answer is not XML: %s",
		                 XML_ErrorString(XML_GetErrorCode(p.parser)));
	if (xml->failed || p.path.failed || p.text.failed)
		status = ps_fail_memory(err);
	if (status < 0)
		ps_buffer_clear(xml);
	XML_ParserFree(p.parser);
	ps_buffer_free(&p.path);
	ps_buffer_free(&p.text);
	return status;
}

bool
ps_xml_next(const struct ps_buffer *xml, struct ps_xml_element *element)
{
	const char *first = (const char *)xml->data;
	const char *next = element->text ? element->text + strlen(element->text) + 1 : first;

	if (xml->size == 0 || next == first + xml->size)
		return false;
	*element = (struct ps_xml_element){ next, next + strlen(next) + 1 };
	return true;
}

const char *
ps_xml_find(const struct ps_buffer *xml, const char *path)
{
	for (struct ps_xml_element element = { 0 }; ps_xml_next(xml, &element);)
		if (strcmp(element.path, path) == 0)
			return element.text;
	return NULL;
}
