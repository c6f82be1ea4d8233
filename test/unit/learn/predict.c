/* The public predictor, on models whose weights are set here. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include <ps/predict.h>

#include "base/hash.h"
#include "data/text/formats.h"
#include "learn/model/registry.h"
#include "store/file/model.h"

static struct ps_error err;

/* A linear model with no bias, whose one weight is 2. */
static struct ps_predictor *
open_model(const struct ps_schema *schema, const char *classes, uint64_t key)
{
	static struct ps_model_config config;
	char path[] = "/tmp/ps-predict-XXXXXX";
	struct ps_buffer encoded = { 0 }, bytes = { 0 };
	struct ps_predictor *predictor;
	struct ps_model_writer *writer;
	struct ps_table_spec spec;

	config = (struct ps_model_config){ .type = ps_model_type_named("linear"),
		                           .loss = ps_loss_named(classes ? "logistic" : "squared"),
		                           .solver = ps_solver_named("sgd"),
		                           .tuning.rate = 1 };
	if (schema)
		ps_schema_encode(schema, &encoded);
	config.schema = ps_buffer_bytes(&encoded);
	assert_true(!classes || ps_classes_parse(&config.classes, classes, &err) == 0);
	assert_int_equal(close(mkstemp(path)), 0);
	assert_int_equal(ps_config_encode(&config, &bytes, &err), 0);
	assert_int_equal(ps_spec_parse(&spec, "w", 1, "add", &err), 0);
	assert_int_equal(ps_model_create(&writer, path, ps_buffer_bytes(&bytes), &err), 0);
	assert_int_equal(ps_model_add_table(writer, &spec, &err), 0);
	assert_int_equal(ps_model_add_rows(writer, &key, 1, &(float){ 2 }, &err), 0);
	assert_int_equal(ps_model_commit(writer, &err), 0);
	assert_int_equal(ps_predictor_open(&predictor, path, &err), 0);
	unlink(path);
	ps_model_writer_free(writer);
	ps_buffer_free(&encoded);
	ps_buffer_free(&bytes);
	return predictor;
}

/* From memory that ends with the row, for the sanitizers. */
static double
predict_bytes(struct ps_predictor *predictor, const void *row, size_t size)
{
	void *copy = size ? malloc(size) : NULL;
	double prediction = NAN;
	int count;

	if (copy)
		memcpy(copy, row, size);
	count = ps_predict(predictor, copy, size, &prediction, 1, &err);
	free(copy);
	assert_int_equal(count, isnan(prediction) ? -1 : 1);
	return prediction;
}

static void
gives(struct ps_predictor *predictor, const char *row, double wanted)
{
	if (!(fabs(predict_bytes(predictor, row, strlen(row)) - wanted) < 1e-6))
		fail_msg("\"%s\" does not give %g; %s", row, wanted, err.text);
}

static void
refuses(struct ps_predictor *predictor, const char *row, const char *why)
{
	assert_true(isnan(predict_bytes(predictor, row, strlen(row))));
	if (!strstr(err.text, why))
		fail_msg("\"%s\": %s", row, err.text);
}

static void
reads_indices(void **state)
{
	struct ps_predictor *p = open_model(NULL, NULL, 7);

	(void)state;
	gives(p, "1 7:3 8:1", 6);
	gives(p, "7:1 7:0.5 # 1:2:3\r\n", 3);
	gives(p, "0 4:7:5 1:9:1", 10);
	gives(p, "0 4:7:5 1:9:1 \n", 10);
	gives(p, "1", 0);
	refuses(p, "1 7:x", "7:x");
	refuses(p, "1 7:3e38", "not finite");
	refuses(p, "", "blank");
	refuses(p, "7:1\n1 7:1", "more lines");
	gives(p, "7:1\n", 2);
	assert_int_equal(ps_predict(p, "7:1", 3, NULL, 0, &err), 1);
	assert_null(ps_predictor_class(p, 0));
	ps_predictor_free(p);
}

static void
reads_each_row_of_a_table_by_itself(void **state)
{
	struct ps_schema schema = { .format = &ps_csv_format, .has_header = true, .ngrams = 1 };
	struct ps_predictor *p;

	(void)state;
	assert_int_equal(ps_schema_add(&schema, ps_str_of("n"), PS_NUMBER, 2, &err), 0);
	assert_int_equal(ps_schema_add(&schema, ps_str_of("c"), PS_CATEGORY, 3, &err), 0);
	assert_int_equal(ps_schema_add(&schema, ps_str_of("y"), PS_LABEL, 1, &err), 0);
	p = open_model(&schema, NULL, ps_hash("n", 1, 0));
	gives(p, "3,a", 6);
	gives(p, "1,4,", 8); /* not the last row's layout, with an empty cell to spare */
	gives(p, "1,5,a;b;c;d", 10);
	gives(p, "1;2,5;a", 5);
	gives(p, "1\t1.234\ta", 2.468);
	gives(p, ",6,\"two\nlines\"", 12);
	gives(p, "1,NA,a", 0);
	gives(p, "no title\t\t", 0);
	gives(p, "1,2,\"a;b\"", 4);
	gives(p, "3,\"a;b\"", 6);
	gives(p, "1,4,a;b", 8);
	gives(p, "5\ta,b,c", 10);
	refuses(p, "1,many,a", "many");
	refuses(p, "1,2,3,4", "4 columns");
	refuses(p, "1,2,\"a", "column");
	refuses(p, " ", "blank");
	gives(p, "1,7,a", 14);
	ps_predictor_free(p);
	ps_schema_free(&schema);
}

static struct ps_predictor *
open_table(const char *classes, uint32_t label)
{
	struct ps_schema schema = { .format = &ps_csv_format,
		                    .ngrams = 1,
		                    .dialect.delimiter = ',' };
	struct ps_predictor *p;

	assert_int_equal(ps_schema_add(&schema, ps_str_of("n"), PS_NUMBER, 1 + (label == 1), &err),
	                 0);
	assert_int_equal(ps_schema_add(&schema, ps_str_of("m"), PS_NUMBER, 2 + (label == 1), &err),
	                 0);
	assert_int_equal(
	    ps_schema_add(&schema, ps_str_of("c"), PS_CATEGORY, 3 + (label == 1), &err), 0);
	assert_int_equal(ps_schema_add(&schema, ps_str_of("y"), PS_LABEL, label, &err), 0);
	p = open_model(&schema, classes, ps_hash("n", 1, 0));
	ps_schema_free(&schema);
	return p;
}

static void
never_shifts_a_row(void **state)
{
	struct ps_predictor *p = open_table(NULL, 1);

	(void)state;
	gives(p, "1,2,3,a;4;5;b", 4);
	gives(p, "2,3,a\t4\t5\tb", 4);
	gives(p, "1;2;3;a", 4);
	gives(p, ",2,3,4", 4);
	gives(p, ",\"$1,200\",,", 2400);
	gives(p, ",,,", 0);
	refuses(p, "1,2,3", "may lack its label or another cell");
	refuses(p, "1,2", "2 columns");
	ps_predictor_free(p);
	p = open_table("no,yes", 1);
	gives(p, "1,2,3", 1 / (1 + exp(-2)));
	refuses(p, "Yes,2,3", "may lack its label or another cell");
	ps_predictor_free(p);
	p = open_table(NULL, 4);
	gives(p, "1,2,3", 2);
	ps_predictor_free(p);
}

static void
reads_images_and_names_classes(void **state)
{
	struct ps_schema schema = { .format = &ps_idx_format, .width = 3 };
	struct ps_predictor *p = open_model(&schema, "yes,-1.5", 2);

	(void)state;
	assert_float_equal(predict_bytes(p, "\0\1\n", 3), 1 / (1 + exp(-2)), 1e-7);
	assert_float_equal(predict_bytes(p, (float[]){ 1, -1, 1 }, 12), 1 / (1 + exp(2)), 1e-7);
	assert_true(isnan(predict_bytes(p, (float[]){ 1, 1, NAN }, 12)));
	refuses(p, "four", "expected 3 bytes");
	assert_string_equal(ps_predictor_class(p, 0), "-1.5");
	assert_string_equal(ps_predictor_class(p, 1), "yes");
	assert_null(ps_predictor_class(p, 2));
	ps_predictor_free(p);
	assert_int_equal(ps_predictor_open(&p, "/dev/null", &err), -1);
	assert_null(p);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_indices),
		cmocka_unit_test(reads_each_row_of_a_table_by_itself),
		cmocka_unit_test(never_shifts_a_row),
		cmocka_unit_test(reads_images_and_names_classes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
