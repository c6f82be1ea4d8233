#include "learn/model/registry.h"

#include "base/util.h"

/* A row for each: X(NAME) is ps_NAME_model, in the folder NAME. */
#define MODELS(X) X(linear) X(fm) X(ffm) X(mf) X(mlp) X(deepfm) X(lda) X(sketch)

#define DECLARE(name) extern const struct ps_model_type ps_##name##_model;
#define LIST(name) &ps_##name##_model,

MODELS(DECLARE)

static const struct ps_model_type *const types[] = { MODELS(LIST) };

const struct ps_model_type *
ps_model_type_at(size_t index)
{
	return index < PS_COUNT(types) ? types[index] : NULL;
}

const struct ps_model_type *
ps_model_type_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(types); i++)
		if (strcmp(types[i]->name, name) == 0)
			return types[i];
	return NULL;
}

bool
ps_model_has_options(const struct ps_model_type *type, const void *rows)
{
	for (size_t i = 0; i < PS_MAX_OWN_PARTS && type->options[i]; i++)
		if (type->options[i]->rows == rows)
			return true;
	return false;
}

const char *
ps_model_types_list(bool (*test)(const struct ps_model_type *type, const void *context),
                    const void *context, const char *conjunction, char list[PS_MODEL_LIST_SIZE])
{
	size_t left = 0, used = 0;

	for (size_t i = 0; i < PS_COUNT(types); i++)
		left += test(types[i], context);
	list[0] = '\0';
	for (size_t i = 0; i < PS_COUNT(types); i++) {
		if (!test(types[i], context))
			continue;
		left--;
		snprintf(list + used, PS_MODEL_LIST_SIZE - used, "%s%s", types[i]->name,
		         left > 1 ? ", "
		         : left   ? conjunction
		                  : "");
		used = strlen(list);
	}
	return list;
}
