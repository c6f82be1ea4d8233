/* Whether the files that the options name can all be written. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/path.h"
#include "io/source.h"
#include "learn/train/stages.h"

/* Describe the folder that holds what path leads to, and return the name in it; or NULL. */
static const char *
find_folder(const char *path, char target[PATH_MAX], struct stat *folder)
{
	char text[PATH_MAX];

	if (ps_follow_links(path, target) < 0 || stat(ps_dirname(target, text), folder) < 0)
		return NULL;
	return target + ps_dirname_length(target);
}

enum role {
	INITIAL_MODEL,
	MODEL,
	TEXT
};

/* A file that an option names. */
struct operand {
	const char *option, *path; /* the path may be NULL */
	enum role role;
};

static int
descriptor_of(const struct operand *file)
{
	if (strcmp(file->path, "-") == 0)
		return file->role == INITIAL_MODEL ? STDIN_FILENO : STDOUT_FILENO;
	return ps_named_descriptor(file->path);
}

static int
stat_operand(const struct operand *file, struct stat *status)
{
	return descriptor_of(file) >= 0 ? fstat(descriptor_of(file), status)
	                                : stat(file->path, status);
}

/* The type, as in st_mode, of the one file that both name, which need not exist yet; or 0. */
static mode_t
shared_type(const struct operand *a, const struct operand *b)
{
	struct stat x, y;
	const char *first, *second;
	char targets[2][PATH_MAX];

	if (stat_operand(a, &x) == 0 && stat_operand(b, &y) == 0)
		return x.st_dev == y.st_dev && x.st_ino == y.st_ino ? x.st_mode & S_IFMT : 0;
	if (descriptor_of(a) >= 0 || descriptor_of(b) >= 0)
		return 0;
	if (!(first = find_folder(a->path, targets[0], &x)) ||
	    !(second = find_folder(b->path, targets[1], &y)))
		return strcmp(a->path, b->path) == 0 ? S_IFREG : 0;
	return strcmp(first, second) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino ? S_IFREG
	                                                                                  : 0;
}

/* Whether writing the later operand would clobber the earlier.  A path is replaced, while a
 * descriptor or a pipe is added to, which only text can bear. */
static bool
clobbers(const struct operand *later, const struct operand *earlier)
{
	mode_t type = later->path && earlier->path ? shared_type(earlier, later) : 0;
	bool adds = type && descriptor_of(later) >= 0;

	if (earlier->role == INITIAL_MODEL)
		return S_ISREG(type) && (adds || later->role != MODEL);
	if (earlier->role == MODEL)
		return type && (!S_ISCHR(type) || strcmp(earlier->path, later->path) == 0);
	return S_ISREG(type) && !(adds && descriptor_of(earlier) >= 0);
}

/* Whether writing to it twice would give two models end to end. */
static bool
is_stream(const char *path)
{
	struct stat file;

	return strcmp(path, "-") == 0 || ps_named_descriptor(path) >= 0 ||
	       (stat(path, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)));
}

int
ps_options_check_outputs(const struct ps_train_options *o, struct ps_error *err)
{
	const struct operand files[] = { { "--init", o->init, INITIAL_MODEL },
		                         { "-o", o->output, MODEL },
		                         { "--report", o->report, TEXT },
		                         { "--log", o->log, TEXT },
		                         { "--trace", o->trace, TEXT } };

	if (o->save_every && (!o->output || is_stream(o->output)))
		return ps_fail_usage(err, "--save-every needs -o with a file to replace");
	for (const struct operand *b = files; b < files + PS_COUNT(files); b++)
		for (const struct operand *a = files; a < b; a++)
			if (clobbers(b, a))
				return ps_fail_usage(
				    err, "%s and %s both name %s", a->option, b->option,
				    strcmp(b->path, "-") == 0 ? "standard output"
				                              : ps_path_name(b->path));
	return 0;
}
