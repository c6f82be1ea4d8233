/* Figures in few characters. */
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/time.h"
#include "base/util.h"
#include "stat/console.h"

void
ps_strbuf_add(struct ps_strbuf *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(out->text + out->size, sizeof out->text - out->size, format, arguments);
	va_end(arguments);
	out->size += strlen(out->text + out->size);
}

static bool
is_known(struct ps_strbuf *out, double value)
{
	if (!isfinite(value))
		ps_strbuf_add(out, "-");
	return isfinite(value);
}

void
ps_strbuf_integer(struct ps_strbuf *out, double value)
{
	if (is_known(out, value))
		ps_strbuf_add(out, "%.0f", value);
}

/* Two or three digits, and the unit.  The list of units ends with NULL. */
static void
add_scaled(struct ps_strbuf *out, double value, double step, const char *const *units)
{
	const char *const *unit = units;

	if (!is_known(out, value))
		return;
	for (; fabs(value) >= 999.5 && unit[1]; unit++)
		value /= step;
	ps_strbuf_add(out, "%.*f%s", unit > units && fabs(value) < 9.95, value, *unit);
}

void
ps_strbuf_count(struct ps_strbuf *out, double count)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E", NULL };

	if (count < 99999.5)
		ps_strbuf_add(out, "%.*f", count < 9.95 && count != floor(count), count);
	else
		add_scaled(out, count, 1000, units);
}

void
ps_strbuf_bytes(struct ps_strbuf *out, double bytes)
{
	static const char *const units[] = { "B", "K", "M", "G", "T", "P", "E", NULL };

	add_scaled(out, bytes, 1024, units);
}

void
ps_strbuf_percent(struct ps_strbuf *out, double share)
{
	if (is_known(out, share))
		ps_strbuf_add(out, "%.0f%%", 100 * share);
}

void
ps_strbuf_latency(struct ps_strbuf *out, double seconds)
{
	static const char *const units[] = { "us", "ms", "s", NULL };

	add_scaled(out, seconds * PS_SECOND, 1000, units);
}

void
ps_strbuf_duration(struct ps_strbuf *out, double seconds)
{
	double whole = ceil(seconds), minutes = floor(whole / 60);

	if (!is_known(out, seconds))
		return;
	if (minutes >= 60)
		ps_strbuf_add(out, "%.0f:%02.0f", floor(minutes / 60), fmod(minutes, 60));
	else
		ps_strbuf_add(out, "%.0f", minutes);
	ps_strbuf_add(out, ":%02.0f", fmod(whole, 60));
}

void
ps_strbuf_date(struct ps_strbuf *out, uint64_t date_us)
{
	time_t date = (time_t)(date_us / PS_SECOND);
	struct tm local = { 0 };

	localtime_r(&date, &local);
	ps_strbuf_add(out, "%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

void
ps_strbuf_sparkline(struct ps_strbuf *out, const double *values, size_t count)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const marks[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
	const char *const *glyphs = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : marks;
	double least = INFINITY, most = -INFINITY;

	for (size_t i = 0; i < count; i++) {
		least = fmin(least, values[i]);
		most = fmax(most, values[i]);
	}
	for (size_t i = 0; i < count; i++) {
		double height = (values[i] - least) / (most - least);

		ps_strbuf_add(out, "%s", glyphs[height > 0 ? lround(height * 7) : 0]);
	}
}
