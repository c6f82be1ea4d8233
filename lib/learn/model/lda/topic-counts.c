#include "learn/model/lda/topic-counts.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "store/rule/topic-pages.h"

enum {
	GROUP = PS_TOPIC_GROUP,
	MAX_DENSE_TOPICS = 256,
	DENSE_COUNTS_PER_TOKEN = 2
};

bool
ps_topic_counts_prefer_dense(const struct ps_corpus *corpus, uint32_t topics)
{
	uint64_t counts = (uint64_t)corpus->documents * topics;

	return topics <= MAX_DENSE_TOPICS &&
	       counts <= (uint64_t)corpus->tokens * DENSE_COUNTS_PER_TOKEN;
}

/* A list always has some padding. */
static uint32_t
groups_for(const struct ps_topic_counts *t, uint32_t length)
{
	if (t->is_dense)
		return (t->topic_count + GROUP - 1) / GROUP;
	return length ? PS_MIN(length, t->topic_count) / GROUP + 1 : 0;
}

/* What the arrays held is lost. */
static int
reserve_groups(struct ps_topic_counts *t, size_t groups)
{
	if (groups < t->group_capacity)
		return 0;
	free(t->topics);
	free(t->counts);
	groups += t->group_capacity / 2 + 1;
	t->topics = calloc(t->is_dense ? 1 : groups, GROUP * sizeof *t->topics);
	t->counts = aligned_alloc(GROUP * sizeof *t->counts, groups * GROUP * sizeof *t->counts);
	t->group_capacity = t->topics && t->counts && groups <= UINT32_MAX ? groups : 0;
	return t->group_capacity ? 0 : -1;
}

static void
pad(const struct ps_topic_counts *t, size_t first, size_t end)
{
	memset(t->counts + first, 0, (end - first) * sizeof *t->counts);
	for (size_t i = first; !t->is_dense && i < end; i++)
		t->topics[i] = (uint16_t)t->topic_count;
}

int
ps_topic_counts_of_documents(struct ps_topic_counts *t, const struct ps_corpus *corpus)
{
	size_t groups = 0;

	if (PS_RESERVE(t->places, t->place_capacity, (size_t)corpus->documents + 1) < 0)
		return -1;
	for (uint32_t d = 0; d < corpus->documents; d++) {
		groups += groups_for(t, corpus->lengths[d]);
		t->places[d + 1] = (struct ps_topic_count_place){ .first = (uint32_t)groups };
	}
	return reserve_groups(t, groups);
}

static void
read_row(struct ps_topic_count_row row, uint32_t topics, struct ps_bytes *rows)
{
	uint32_t size = 0, least = 0;

	for (uint32_t entry; (entry = ps_get_u32(rows));) {
		uint32_t topic = entry & PS_ENTRY_MAX_COUNT;
		float count = (float)(entry >> PS_ENTRY_SHIFT);

		rows->failed |= topic >= topics || topic + 1 < least || count == 0;
		if (rows->failed)
			break;
		if (topic + 1 == least)
			count += row.counts[--size];
		row.topics[size] = (uint16_t)topic;
		row.counts[size++] = count;
		least = topic + 1;
	}
	*row.size = (uint16_t)size;
}

/* Each of a word's tokens may bring it one more topic. */
int
ps_topic_counts_of_words(struct ps_topic_counts *t, const uint32_t *starts, uint32_t count,
                         struct ps_bytes *rows)
{
	size_t most = rows->size / sizeof(uint32_t) + starts[count] - starts[0];

	most = PS_MIN(most, (size_t)count * t->topic_count);
	if (PS_RESERVE(t->places, t->place_capacity, (size_t)count + 1) < 0 ||
	    reserve_groups(t, most / GROUP + count) < 0)
		return -1;
	for (uint32_t w = 0; w < count; w++) {
		struct ps_topic_count_place *place = &t->places[w];

		place->is_held = false;
		read_row(ps_topic_counts_row(t, w), t->topic_count, rows);
		place[1].first =
		    place->first + groups_for(t, place->size + starts[w + 1] - starts[w]);
		pad(t, (size_t)place->first * GROUP + place->size, (size_t)place[1].first * GROUP);
	}
	return 0;
}

void
ps_topic_counts_free(struct ps_topic_counts *t)
{
	free(t->places);
	free(t->topics);
	free(t->counts);
}

void
ps_topic_counts_recount(struct ps_topic_counts *t, const struct ps_corpus *corpus)
{
	pad(t, 0, (size_t)t->places[corpus->documents].first * GROUP);
	for (uint32_t d = 0; d < corpus->documents; d++)
		t->places[d].size = t->is_dense ? (uint16_t)t->topic_count : 0;
	for (uint32_t i = 0; i < corpus->tokens; i++) {
		struct ps_topic_count_row row = ps_topic_counts_row(t, corpus->document_of[i]);
		uint32_t topic = corpus->topics[i],
		         place = t->is_dense ? topic : ps_topic_count_rank(row, topic);

		if (t->is_dense || row.topics[place] == topic)
			row.counts[place]++;
		else
			ps_topic_count_insert(row, place, topic);
	}
}

static void
move(struct ps_topic_count_row row, uint32_t to, uint32_t from, size_t count)
{
	memmove(row.topics + to, row.topics + from, count * sizeof *row.topics);
	memmove(row.counts + to, row.counts + from, count * sizeof *row.counts);
}

void
ps_topic_count_insert(struct ps_topic_count_row row, uint32_t place, uint32_t topic)
{
	ps_topic_count_replace(row, (*row.size)++, place, topic);
}

void
ps_topic_count_remove(struct ps_topic_count_row row, uint32_t place)
{
	move(row, place, place + 1, (*row.size)-- - place); /* the last moved is padding */
}

void
ps_topic_count_replace(struct ps_topic_count_row row, uint32_t old_place, uint32_t place,
                       uint32_t topic)
{
	uint32_t is_later = place > old_place, low = is_later ? old_place : place;

	place -= is_later;
	move(row, low + !is_later, low + is_later, old_place + place - 2 * low);
	row.topics[place] = (uint16_t)topic;
	row.counts[place] = 1;
}
