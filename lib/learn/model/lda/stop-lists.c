#include "learn/model/lda/stop-lists.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"

/* A list applies if so many of its words occur, and they have this share of the entries. */
#define LEAST_WORDS 10
#define LEAST_SHARE 0.15

enum {
	PAIR_SIZE = 64
};

/* Folded and cut as text is, so "don't" is two words.  A space ends each. */
/* clang-format off */
static const char *const lists[] = {
	/* English */
	"a about above after again against all already also always am an and another any "
	"anyone anything are aren as at be because been before being below between both but "
	"by can cannot cant could couldn d did didn didnt do does doesn doesnt doing don dont "
	"down during each either else even ever every everything few for from further get got "
	"had hadn has hasn have haven having he her here hers herself him himself his how "
	"however i if im in into is isn it its itself just ll m many may me might more most "
	"much must my myself neither never no nor not nothing now of off on once one only "
	"onto or other others our ours ourselves out over own re really s same shall she "
	"should shouldn since so some someone something still such t than that thats the "
	"their theirs them themselves then there these they this those though through thus to "
	"too u under until up upon ur us ve very via vs was wasn we were weren what when "
	"where whether which while who whom whose why will with within without would wouldn "
	"yet you your yours yourself ",
	/* Dutch */
	"aan al alle als ben bij dan dat de deze die dit door dus een en er geen haar had "
	"heb hebben heeft hem het hier hij hoe hun ik in is je kan kunnen maar me meer "
	"met mij mijn moet na naar niet nog nu of om omdat ons ook op over te toch toen "
	"tot u uit van veel voor waar want waren was wat we wel werd wie wij wil worden "
	"wordt zal ze zich zij zijn zo zou ",
	/* French */
	"à ai au aussi aux avec avez avoir avons c ça ce cela ces cet cette comme comment "
	"d dans de des donc dont du elle elles en est et étaient était été être eux il "
	"ils j je l la le les leur leurs lui m ma mais me même mes moi mon n ne ni nos "
	"notre nous on ont ou où par pas peut plus pour qu quand que quel quelle qui s sa "
	"sans se ses si son sont sous suis sur t ta te tes toi ton tous tout toute toutes "
	"très tu un une vos votre vous y a ",
	/* German */
	"aber alle alles als also am an auch auf aus bei bin bis da damit dann das dass "
	"dem den denn der des dich die diese dieser dieses dir doch du durch ein eine "
	"einem einen einer eines er es für habe haben hat hatte ich ihm ihn ihr ihre im "
	"immer in ist ja kann kein keine können man mehr mein meine mich mir mit muss "
	"nach nicht noch nur ob oder ohne s schon sehr sein seine sich sie sind so soll "
	"über um und uns unter vom von vor war waren was weil wenn wer werden wie wir "
	"wird wo wurde zu zum zur ",
	/* Italian */
	"a ad agli ai al all alla alle anche che chi ci come con cui d da dai dal dalla "
	"degli dei del dell della delle di dove e è ed era essere gli ha hanno ho i il in "
	"io l la le lei lo loro lui ma mi mia mio molto ne nei nel nell nella noi non o "
	"per perché più quando quello questa questo se si sia sono su sua sul sulla suo "
	"ti tra tu tutti tutto un una uno voi ",
	/* Portuguese */
	"a à ao aos as às até com como da das de do dos e é ela elas ele eles em entre "
	"era essa esse esta está este eu foi há isso já lhe mais mas me mesmo meu minha "
	"muito na não nas nem no nos nós num numa o onde os ou para pela pelo por porque "
	"qual quando que quem são se sem ser seu seus só sobre sua suas também te tem ter "
	"um uma você ",
	/* Russian */
	"а без бы был была были было быть в вам вас во вот "
	"все всё вы где да даже для до его ее её если есть "
	"еще ещё же за и из или им их к как когда кто ли меня "
	"мне может мы на нас не нет ни но ну о об он она они "
	"от очень по под при с себе себя со так там тебе тебя "
	"тем то того только тот ты у уже чем что чтобы это "
	"этого этот я ",
	/* Spanish */
	"a al algo como cómo con cual cuando de del desde donde e el él ella ellos en "
	"entre era es esa ese eso esta está están este esto fue ha han hasta hay he la "
	"las le les lo los más me mi mí mis muy ni no nos o otra otro para pero por "
	"porque que qué quien se ser si sí sin sobre son su sus también te tiene todo "
	"todos tu tú un una uno unos y ya yo ",
};
/* clang-format on */

/* With any of those go lone letters and digits, and what HTML's escapes leave. */
static const char fragments[] =
    "a b c d e f g h i j k l m n o p q r s t u v w x y z 0 1 2 3 4 5 6 7 8 9 amp gt lt nbsp quot ";

/* The key of each of the list's words, after this text. */
static void
put_words(const char *list, struct ps_str before, uint64_t seed, struct ps_buffer *keys)
{
	char text[PAIR_SIZE];
	size_t start = ps_str_size(before);

	memcpy(text, before.text, start);
	for (const char *end; (end = strchr(list, ' ')); list = end + 1) {
		memcpy(text + start, list, (size_t)(end - list));
		ps_put_u64(keys, ps_hash(text, start + (size_t)(end - list), seed));
	}
}

/* The same, in every column of words. */
static void
put_keys(const struct ps_schema *schema, const char *list, struct ps_str before,
         struct ps_buffer *keys)
{
	if (schema->fields == 0)
		put_words(list, before, 0, keys);
	for (size_t f = 0; f < schema->fields; f++)
		if (schema->columns[f].kind == PS_WORDS)
			put_words(list, before, schema->columns[f].key, keys);
}

/* Return 1 if the corpus is in the language of these words. */
static int
fits(const struct ps_trainer *t, int frequencies, double all_entries, const uint64_t *keys,
     size_t count, struct ps_error *err)
{
	double *documents = calloc(count + 1, sizeof *documents), words = 0, entries = 0;
	int status = documents ? 0 : ps_fail_memory(err);

	if (status == 0)
		status = ps_wait(
		    t->client, ps_pull_double(t->client, frequencies, keys, count, documents, err),
		    err);
	for (size_t i = 0; status == 0 && i < count; i++) {
		words += documents[i] > 0;
		entries += documents[i];
	}
	free(documents);
	return status < 0 ? -1 : words >= LEAST_WORDS && entries >= LEAST_SHARE * all_entries;
}

static int
add_list(const struct ps_trainer *t, int frequencies, struct ps_corpus_size all, const char *list,
         struct ps_buffer *keys, struct ps_error *err)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);
	size_t first = keys->size;
	int applies;

	put_keys(schema, list, ps_str_of(""), keys);
	if (keys->failed)
		return ps_fail_memory(err);
	applies =
	    fits(t, frequencies, all.entries / PS_MAX(schema->ngrams, 1),
	         (const void *)(keys->data + first), (keys->size - first) / sizeof(uint64_t), err);
	if (applies <= 0) {
		keys->size = first;
		return applies;
	}
	put_keys(schema, fragments, ps_str_of(""), keys);
	for (const char *word = list, *end; schema->ngrams > 1 && (end = strchr(word, ' '));
	     word = end + 1)
		put_keys(schema, list, (struct ps_str){ word, end + 1 }, keys);
	return 0;
}

int
ps_list_stop_words(const struct ps_trainer *t, int frequencies, struct ps_corpus_size all,
                   struct ps_buffer *keys, struct ps_error *err)
{
	for (size_t i = 0; i < PS_COUNT(lists); i++)
		if (add_list(t, frequencies, all, lists[i], keys, err) < 0)
			return -1;
	return 0;
}
