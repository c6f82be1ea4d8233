/* ps-cat: print records or a model as text. */
#include "common/input-summary.h"
#include "common/program.h"
#include "data/describe.h"
#include "data/print.h"
#include "learn/eval/eval.h"

struct arguments {
	struct ps_text_options text;
	bool named, describes;
	struct operands files; /* those that are left */
};

static const struct program program = {
	.usage = "usage: ps-cat [OPTION...] [FILE...]\n"
	         "Print rows as LIBSVM lines, and a model as table<TAB>key<TAB>weights.\n"
	         "With no FILE, or for -, read standard input.\n",
};

static const struct ps_option rows[] = {
	{ "--names", NULL,
	  "say what keys stand for; a model's are looked up in the FILEs that follow it",
	  PS_OPTION(struct arguments, named, switch) },
	{ "--describe", NULL, "print a line about each column of the FILEs instead",
	  PS_OPTION(struct arguments, describes, switch) },
	{ 0 },
};

/* With --names this takes all the files that are left. */
static int
print_model(struct arguments *a, struct ps_inputs *file, struct ps_error *error)
{
	struct ps_dump_options options = { .named = a->named };
	struct ps_model_reader *model;
	struct ps_stream *stream;
	int status = 0;

	if (ps_inputs_open_bytes(file, true, &stream, error) < 0 ||
	    ps_model_open_stream(&model, stream, error) < 0)
		return -1;
	if (a->named && a->files.count > 0) {
		a->text.any_label = true;
		status = ps_inputs_open(&options.inputs, a->files.words, a->files.count, &a->text,
		                        error);
		a->files.count = 0;
	}
	if (status == 0)
		status = ps_dump_model(model, &options, stdout, error);
	ps_inputs_free(options.inputs);
	ps_model_reader_free(model);
	return status;
}

static int
is_model(struct ps_inputs *file, struct ps_error *error)
{
	struct ps_stream *stream;
	struct ps_bytes head;
	int status = ps_inputs_open_bytes(file, false, &stream, error);

	if (status > 0)
		status = ps_stream_peek(stream, 8, &head, error) < 0
		             ? -1
		             : ps_model_recognise(head.data, head.size);
	ps_stream_close(stream);
	return status;
}

static int
print_next_file(struct arguments *a, struct ps_error *error)
{
	struct ps_skipped_rows skipped;
	struct ps_inputs *file;
	int status;

	a->files.count--;
	if (ps_inputs_open(&file, a->files.words++, 1, &a->text, error) < 0)
		return -1;
	ps_inputs_limit_pause(file, PS_SHORT_PAUSE_US);
	status = ps_inputs_refuse_output(file, "-", error) < 0 ? -1 : is_model(file, error);
	if (status >= 0)
		status = status ? print_model(a, file, error)
		                : ps_print_rows(file, a->named, stdout, error);
	ps_inputs_skipped(file, &skipped);
	show_skipped(&skipped);
	ps_inputs_free(file);
	return status;
}

static int
describe(struct arguments *a, struct ps_error *error)
{
	struct ps_skipped_rows skipped;
	struct ps_inputs *inputs;
	int status;

	if (a->named)
		bad_usage("give --describe or --names, not both");
	a->text.any_label = true;
	if (ps_inputs_open(&inputs, a->files.words, a->files.count, &a->text, error) < 0)
		return -1;
	a->files.count = 0;
	status = ps_inputs_refuse_output(inputs, "-", error) < 0
	             ? -1
	             : ps_describe(inputs, stdout, error);
	ps_inputs_skipped(inputs, &skipped);
	show_skipped(&skipped);
	ps_inputs_free(inputs);
	return status;
}

int
main(int argc, char *argv[])
{
	struct arguments a = { 0 };
	struct ps_option_group groups[] = { { .rows = rows, .values = &a },
		                            PS_TEXT_OPTIONS(&a.text),
		                            { 0 } };
	char *standard_input[] = { "-", NULL };
	struct ps_error error;

	a.files = parse_command_line(&program, groups, argc, argv);
	if (a.files.count == 0)
		a.files = (struct operands){ standard_input, 1 };
	while (a.files.count > 0)
		if ((a.describes ? describe : print_next_file)(&a, &error) < 0)
			die(&error);
	return finish_output();
}
