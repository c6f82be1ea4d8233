/* Storing profiles, and merging those of several inputs. */
#include "data/profile/profile.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

#define APART 0.05 /* inputs whose labels' shares or means differ by this much,squared */
#define HEAD_SIZE offsetof(struct ps_input_profile, share_count)

_Static_assert(HEAD_SIZE == 112, "the members before the shares are stored as they lie");
_Static_assert(sizeof(struct ps_key_profile) == 96, "a key's profile is stored as it lies");

void
ps_input_profile_free(struct ps_input_profile *p)
{
	free(p->keys);
	*p = (struct ps_input_profile){ 0 };
}

uint64_t
ps_label_hash(struct ps_label label)
{
	return isnan(label.number) ? ps_hash(label.word, strlen(label.word), 1)
	                           : ps_hash(&label.number, sizeof label.number, 0);
}

double
ps_profile_share(const struct ps_input_profile *p, uint64_t hash)
{
	double own = 0, total = 0;

	for (uint32_t i = 0; i < p->share_count; i++) {
		total += p->shares[i].weight;
		own += p->shares[i].hash == hash ? p->shares[i].weight : 0;
	}
	return total > 0 ? own / total : 0;
}

void
ps_moments_merge(struct ps_moments *m, struct ps_moments other)
{
	double count = m->count + other.count, share, gap = other.mean - m->mean;

	if (m->count == 0 || other.count == 0) {
		*m = other.count > 0 ? other : *m;
		return;
	}
	share = other.count / count;
	m->variance += share * (other.variance - m->variance + (1 - share) * gap * gap);
	m->mean += share * gap;
	m->count = count;
	m->least = PS_MIN(m->least, other.least);
	m->most = PS_MAX(m->most, other.most);
}

void
ps_profile_encode(const struct ps_input_profile *p, struct ps_buffer *out)
{
	size_t field_bytes = sizeof p->fields;

	while (field_bytes > 0 && !p->fields[field_bytes - 1])
		field_bytes--;
	ps_put(out, p, HEAD_SIZE);
	ps_put_blob(out, p->shares, p->share_count * sizeof *p->shares);
	ps_put_blob(out, p->fields, field_bytes);
	ps_put(out, p->keys, p->key_count * sizeof *p->keys);
}

static void
get(struct ps_bytes *in, void *to, size_t size)
{
	const void *from = ps_get_array(in, 1, size);

	if (from)
		ps_copy(to, from, size);
}

/* Return its size. */
static size_t
get_blob(struct ps_bytes *in, void *to, size_t room)
{
	size_t size = ps_get_u32(in);

	in->failed |= size > room;
	get(in, to, size);
	return in->failed ? 0 : size;
}

/* A variance may have overflowed. */
static bool
are_valid(struct ps_moments m)
{
	return m.count >= 0 && isfinite(m.count) && !(m.variance < 0) && m.least <= m.most;
}

static bool
decode_head(struct ps_input_profile *p, struct ps_bytes *in)
{
	bool valid;

	get(in, p, HEAD_SIZE);
	p->share_count = (uint32_t)(get_blob(in, p->shares, sizeof p->shares) / sizeof *p->shares);
	get_blob(in, p->fields, sizeof p->fields);
	valid = p->rows >= 0 && p->features >= 0 && isfinite(p->rows + p->features) &&
	        are_valid(p->weights) && are_valid(p->labels) && p->shape.width <= PS_WIDEST_MATRIX;
	for (uint32_t i = 0; i < p->share_count; i++)
		valid &= p->shares[i].weight >= 0 && isfinite(p->shares[i].weight);
	return valid && !in->failed && (in->size - in->at) % sizeof *p->keys == 0;
}

static bool
labels_differ(const struct ps_input_profile *a, const struct ps_input_profile *b)
{
	double gap = a->labels.mean - b->labels.mean, apart = 0;

	for (uint32_t i = 0; a->share_count && i < b->share_count; i++)
		apart += pow(ps_profile_share(a, b->shares[i].hash) -
		                 ps_profile_share(b, b->shares[i].hash),
		             2);
	return apart > APART || gap * gap > 2 * APART * (a->labels.variance + b->labels.variance);
}

static void
merge_shares(struct ps_input_profile *p, const struct ps_input_profile *other)
{
	bool fit = other->share_count > 0 && (p->share_count > 0 || p->rows == 0);

	for (uint32_t i = 0; fit && i < other->share_count; i++) {
		uint32_t at = 0;

		while (at < p->share_count && p->shares[at].hash != other->shares[i].hash)
			at++;
		fit = at < PS_PROFILED_LABELS;
		if (fit && at == p->share_count)
			p->shares[p->share_count++] = other->shares[i];
		else if (fit)
			p->shares[at].weight += other->shares[i].weight;
	}
	p->distinct_labels =
	    PS_MAX(PS_MAX(p->distinct_labels, other->distinct_labels), p->share_count);
	p->share_count = fit ? p->share_count : 0;
}

static int
compare_keys(const void *a, const void *b)
{
	const struct ps_key_profile *x = a, *y = b;

	return (x->position > y->position) - (x->position < y->position);
}

static int
merge_keys(struct ps_input_profile *p, struct ps_bytes *in, struct ps_error *err)
{
	size_t had = p->key_count;

	while (in->at < in->size) {
		struct ps_key_profile key = { 0 }, *own;

		get(in, &key, sizeof key);
		if (!are_valid(key.values) || !are_valid(key.logarithms) || key.values.count == 0)
			return ps_fail(err, "damaged: the profile cannot be read");
		own = had ? bsearch(&key, p->keys, had, sizeof key, compare_keys) : NULL;
		if (own) {
			ps_moments_merge(&own->values, key.values);
			ps_moments_merge(&own->logarithms, key.logarithms);
			own->skew += (key.skew - own->skew) * key.values.count / own->values.count;
		} else if (PS_RESERVE(p->keys, p->key_room, p->key_count + 1) < 0) {
			return ps_fail_memory(err);
		} else {
			p->keys[p->key_count++] = key;
		}
	}
	if (p->key_count > had)
		qsort(p->keys, p->key_count, sizeof *p->keys, compare_keys);
	return 0;
}

int
ps_profile_merge(struct ps_input_profile *p, struct ps_bytes in, struct ps_error *err)
{
	struct ps_input_profile other = { 0 };

	if (!decode_head(&other, &in))
		return ps_fail(err, "damaged: the profile cannot be read");
	if (other.rows == 0)
		return 0;
	if (p->rows == 0)
		p->shape = other.shape;
	else if (labels_differ(p, &other))
		p->flags |= PS_PROFILE_GROUPED;
	merge_shares(p, &other);
	p->rows += other.rows;
	p->features += other.features;
	p->flags |= other.flags;
	ps_moments_merge(&p->weights, other.weights);
	ps_moments_merge(&p->labels, other.labels);
	for (size_t i = 0; i < sizeof p->fields; i++)
		p->fields[i] |= other.fields[i];
	return merge_keys(p, &in, err);
}
