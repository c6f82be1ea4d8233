/* webhdfs:// and swebhdfs://. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/remote/hdfs/hdfs.h"

static int
fail_malformed(struct ps_error *err)
{
	return ps_fail(err, "the answer is not WebHDFS's");
}

static int
parse_status(json_t *item, struct ps_hdfs_status *status, struct ps_error *err)
{
	json_int_t size, id_and_time[2] = { 0 };
	const char *type, *permission = "";

	if (json_unpack(item, "{s:s, s:I, s?I, s?I, s?s}", "type", &type, "length", &size, "fileId",
	                &id_and_time[0], "modificationTime", &id_and_time[1], "permission",
	                &permission) < 0 ||
	    size < 0)
		return fail_malformed(err);
	*status = (struct ps_hdfs_status){
		.info = { .size = (uint64_t)size,
		          .version = ps_hash(id_and_time, sizeof id_and_time, (uint64_t)size),
		          .is_directory = strcmp(type, "DIRECTORY") == 0 },
		.file_id = (uint64_t)id_and_time[0],
	};
	PS_SET_TEXT(status->permission, permission);
	return 0;
}

int
ps_hdfs_stat(const struct ps_url *url, struct ps_hdfs_status *status,
             const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_hdfs_call call = { url, "GET", "GETFILESTATUS", .retry.cancel = cancel };
	json_t *reply;
	int result;

	if (ps_hdfs_send(&reply, &call, err) < 0)
		return strcmp(call.exception, "FileNotFoundException") == 0 ? 0 : -1;
	result = parse_status(json_object_get(reply, "FileStatus"), status, err);
	json_decref(reply);
	return result < 0 ? -1 : 1;
}

static int
stat_hdfs(const struct ps_url *url, struct ps_object_info *info, struct ps_error *err)
{
	struct ps_hdfs_status status = { 0 };
	int found = ps_hdfs_stat(url, &status, NULL, err);

	*info = status.info;
	return found;
}

static int
add_entries(json_t *listing, struct ps_dir_entries *entries, struct ps_error *err)
{
	json_t *items = json_object_get(json_object_get(listing, "FileStatuses"), "FileStatus");

	if (!json_is_array(items))
		return fail_malformed(err);
	for (size_t i = 0; i < json_array_size(items); i++) {
		json_t *item = json_array_get(items, i);
		const char *name = json_string_value(json_object_get(item, "pathSuffix"));
		struct ps_hdfs_status status;

		if (name && !name[0]) /* how a file lists itself */
			return ps_fail(err, "Not a directory");
		if ((name ? parse_status(item, &status, err) : fail_malformed(err)) < 0 ||
		    ps_dir_entries_add(entries, name, status.info, err) < 0)
			return -1;
	}
	return 0;
}

/* Return 1 if there are more pages, and make call ask for the next. */
static int
list_page(struct ps_hdfs_call *call, struct ps_dir_entries *entries, struct ps_error *err)
{
	size_t before = entries->count;
	json_t *reply, *page;
	json_int_t left;
	int status;

	if (ps_hdfs_send(&reply, call, err) < 0)
		return -1;
	status = json_unpack(reply, "{s:{s:o, s:I}}", "DirectoryListing", "partialListing", &page,
	                     "remainingEntries", &left) < 0
	             ? fail_malformed(err)
	             : add_entries(page, entries, err);
	json_decref(reply);
	if (status < 0 || left == 0)
		return status;
	if (entries->count == before ||
	    (call->value && strcmp(call->value, entries->items[entries->count - 1].name) == 0))
		return ps_fail(err, "the listing does not advance");
	call->name = "startAfter";
	call->value = entries->items[entries->count - 1].name;
	call->retry.failures = 0;
	return 1;
}

static int
list_at_once(const struct ps_url *url, struct ps_dir_entries *entries, struct ps_error *err)
{
	struct ps_hdfs_call call = { url, "GET", .operation = "LISTSTATUS" };
	json_t *reply;
	int status = ps_hdfs_send(&reply, &call, err) < 0 ? -1 : add_entries(reply, entries, err);

	json_decref(reply);
	return status;
}

/* Old NameNodes, and some gateways, have no paging. */
static int
list_hdfs(const struct ps_url *url, bool all, struct ps_dir_entries *entries, struct ps_error *err)
{
	struct ps_hdfs_call call = { url, "GET", .operation = "LISTSTATUS_BATCH" };
	int status;

	do
		status = list_page(&call, entries, err);
	while (status > 0 && (all || entries->count < 2));
	if (status < 0 && !call.name &&
	    (strcmp(call.exception, "IllegalArgumentException") == 0 ||
	     strcmp(call.exception, "UnsupportedOperationException") == 0 ||
	     strcmp(call.exception, "QueryParamException") == 0))
		return list_at_once(url, entries, err);
	return status;
}

/* The bytes carry no version.  If the file is still the same once they flow, they are its. */
static int
get_hdfs(struct ps_http **out, const struct ps_object *object, struct ps_byte_range *bytes,
         const struct ps_cancel *cancel, struct ps_error *err)
{
	char operation[80];
	struct ps_hdfs_call call = { object->url, "GET", operation, .needs_datanode = true,
		                     .retry.cancel = cancel };
	struct ps_hdfs_status now;
	int status, found;

	snprintf(operation, sizeof operation, "OPEN&offset=%" PRIu64 "&length=%" PRIu64,
	         bytes->start, bytes->stop - bytes->start);
	status = ps_hdfs_send_once(out, &call, err);
	if (status == PS_AGAIN || (status < 0 && !call.exception[0]))
		return status;
	found = ps_hdfs_stat(object->url, &now, cancel, err);
	if (found == 0 || (found > 0 && now.info.version != object->info.version))
		return ps_fail_changed(err);
	return found < 0 ? -1 : status;
}

const struct ps_service ps_hdfs_service = {
	.check = ps_hdfs_check,
	.stat = stat_hdfs,
	.list = list_hdfs,
	.get = get_hdfs,
};
