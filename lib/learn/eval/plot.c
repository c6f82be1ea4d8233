#include "learn/eval/plot.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/util.h"
#include "data/lex/unicode.h"
#include "io/output.h"

#define INK "#1f2933"
#define FAINT_INK "#616e7c"
#define GRID "#e4e7eb"
#define ACCENT "#0b62c4"

/* In pixels. */
enum {
	SIDE = 340, /* of a panel's square */
	LEFT = 78,
	PITCH = SIDE + LEFT + 16,
	TOP = 132,
	WIDTH = 3 * PITCH + 12,
	HEIGHT = TOP + SIDE + 72
};

enum {
	MAX_STEPS = 5 /* on an axis, before its ends are rounded outward */
};

/* It runs from first * step to last * step. */
struct axis {
	const char *name;
	double step;
	int first, last;
};

struct panel {
	struct ps_buffer *svg;
	int left;
	struct axis x, y;
};

static struct axis
unit_axis(const char *name)
{
	return (struct axis){ name, 1.0 / MAX_STEPS, 0, MAX_STEPS };
}

/* An axis that has 0 and the given range, with ticks at 1, 2 or 5 times a power of ten. */
static struct axis
round_axis(const char *name, double low, double high)
{
	double least = fmax(fmax(high, 0) - fmin(low, 0), 1e-30) / MAX_STEPS;
	double power = pow(10, floor(log10(least)));
	double step = power * (least <= power       ? 1
	                       : least <= 2 * power ? 2
	                       : least <= 5 * power ? 5
	                                            : 10);
	int first = (int)floor(fmin(low, 0) / step), last = (int)ceil(fmax(high, 0) / step);

	return (struct axis){ name, step, first, PS_MAX(last, first + 1) };
}

static double
pixels_along(const struct axis *axis, double value)
{
	return SIDE * (value / axis->step - axis->first) / (axis->last - axis->first);
}

static double
x_of(const struct panel *p, double x)
{
	return p->left + pixels_along(&p->x, x);
}

static double
y_of(const struct panel *p, double y)
{
	return TOP + SIDE - pixels_along(&p->y, y);
}

static void
put_ticks(const struct panel *p)
{
	ps_put_printf(p->svg, "<path stroke=\"" GRID "\" d=\"");
	for (int i = p->x.first + 1; i < p->x.last; i++)
		ps_put_printf(p->svg, "M%.1f %dv%d", x_of(p, i * p->x.step), TOP, SIDE);
	for (int i = p->y.first + 1; i < p->y.last; i++)
		ps_put_printf(p->svg, "M%d %.1fh%d", p->left, y_of(p, i * p->y.step), SIDE);
	ps_put_printf(p->svg, "\"/>\n<g font-size=\"14\" fill=\"" FAINT_INK
	                      "\" text-anchor=\"middle\" class=\"x\">\n");
	for (int i = p->x.first; i <= p->x.last; i++)
		ps_put_printf(p->svg, "<text x=\"%.1f\" y=\"%d\">%g</text>\n",
		              x_of(p, i * p->x.step), TOP + SIDE + 21, i * p->x.step);
	ps_put_printf(p->svg, "</g>\n<g font-size=\"14\" fill=\"" FAINT_INK
	                      "\" text-anchor=\"end\" class=\"y\">\n");
	for (int i = p->y.first; i <= p->y.last; i++)
		ps_put_printf(p->svg, "<text x=\"%d\" y=\"%.1f\">%g</text>\n", p->left - 8,
		              y_of(p, i * p->y.step) + 5, i * p->y.step);
	ps_put_printf(p->svg, "</g>\n");
}

/* Draw the title and the axes, and leave a line open for figures. */
static void
open_panel(const struct panel *p, const char *id, const char *title)
{
	ps_put_printf(p->svg, "<g id=\"%s\">\n", id);
	put_ticks(p);
	ps_put_printf(
	    p->svg,
	    "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"" FAINT_INK
	    "\"/>\n",
	    p->left, TOP, SIDE, SIDE);
	ps_put_printf(p->svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
	              p->left + SIDE / 2, TOP + SIDE + 48, p->x.name);
	ps_put_printf(
	    p->svg,
	    "<text transform=\"translate(%d %d) rotate(-90)\" text-anchor=\"middle\">%s</text>\n",
	    p->left - 54, TOP + SIDE / 2, p->y.name);
	ps_put_printf(p->svg,
	              "<text x=\"%d\" y=\"%d\" font-size=\"19\" font-weight=\"bold\">%s</text>\n",
	              p->left, TOP - 38, title);
	ps_put_printf(p->svg, "<text x=\"%d\" y=\"%d\" font-size=\"15\">", p->left, TOP - 14);
}

static void
put_figure(const struct panel *p, const char *name, double value)
{
	if (!isnan(value))
		ps_put_printf(p->svg,
		              "%s <tspan font-weight=\"bold\" fill=\"" ACCENT
		              "\">%#.3g</tspan>&#8195;",
		              name, value);
}

/* End the figures; draw a dashed line from the left edge to the right one, and its legend. */
static void
put_baseline(const struct panel *p, const char *name, double left, double right)
{
	int end = p->left + SIDE;

	ps_put_printf(p->svg,
	              "</text>\n<path d=\"M%d %.2fL%d %.2fM%d %dh28\" stroke=\"" FAINT_INK
	              "\" stroke-dasharray=\"6 5\"/>\n",
	              p->left, y_of(p, left), end, y_of(p, right), end - 28, TOP - 19);
	ps_put_printf(
	    p->svg,
	    "<text x=\"%d\" y=\"%d\" font-size=\"14\" text-anchor=\"end\" fill=\"" FAINT_INK
	    "\">%s</text>\n",
	    end - 34, TOP - 14, name);
}

static void
put_point(const struct panel *p, double x, double y)
{
	ps_put_printf(p->svg, "%.2f,%.2f ", x_of(p, x), y_of(p, y));
}

/* Steps hold each y from the x before it, so that their area is the average precision. */
static void
put_curve(const struct panel *p, const struct ps_polyline *curve, bool in_steps)
{
	ps_put_printf(p->svg, "<polyline fill=\"none\" stroke=\"" ACCENT
	                      "\" stroke-width=\"2.5\" stroke-linejoin=\"round\" points=\"");
	for (size_t i = 0; i < curve->count; i++) {
		if (in_steps)
			put_point(p, i > 0 ? curve->points[i - 1].x : 0, curve->points[i].y);
		put_point(p, curve->points[i].x, curve->points[i].y);
	}
	ps_put_printf(p->svg, "\"/>\n");
}

static double
positive_share(const struct ps_curves *c)
{
	return c->areas.positive / (c->areas.positive + c->areas.negative);
}

static double
highest(const struct ps_polyline *curve)
{
	double top = 0;

	for (size_t i = 0; i < curve->count; i++)
		top = fmax(top, curve->points[i].y);
	return top;
}

static void
put_roc(struct ps_buffer *svg, const struct ps_curves *c, const struct ps_figures *f)
{
	const struct panel p = { svg, LEFT, unit_axis("False positive rate"),
		                 unit_axis("True positive rate") };

	open_panel(&p, "roc", "ROC");
	put_figure(&p, "auc", f->auc);
	put_figure(&p, "group_auc", f->group_auc);
	put_baseline(&p, "chance", 0, 1);
	put_curve(&p, &c->roc, false);
	ps_put_printf(svg, "</g>\n");
}

static void
put_precision(struct ps_buffer *svg, const struct ps_curves *c, const struct ps_figures *f)
{
	const struct panel p = { svg, LEFT + PITCH, unit_axis("Recall"),
		                 round_axis("Precision", 0, highest(&c->precision)) };

	open_panel(&p, "precision-recall", "Precision-recall");
	put_figure(&p, "pr_auc", f->pr_auc);
	put_figure(&p, "f1", f->f1);
	put_baseline(&p, "chance", positive_share(c), positive_share(c));
	put_curve(&p, &c->precision, true);
	ps_put_printf(svg, "</g>\n");
}

/* The axes end where the points do, since rare positives would crowd them into a corner. */
static void
put_calibration(struct ps_buffer *svg, const struct ps_curves *c, const struct ps_figures *f)
{
	const struct ps_point *points = c->calibration.points,
	                      *last = points + c->calibration.count - 1;
	struct panel p = { svg, .left = LEFT + 2 * PITCH };
	double top = fmax(highest(&c->calibration), c->has_probabilities ? last->x : 0);

	p.y = round_axis("Share of positives", 0, top);
	p.x = c->has_probabilities ? round_axis("Predicted probability, by decile", 0, top)
	                           : round_axis("Score, by decile", points->x, last->x);
	open_panel(&p, "calibration", "Calibration");
	put_figure(&p, "calibration", f->calibration);
	put_figure(&p, "logloss", f->logloss);
	if (c->has_probabilities) {
		put_baseline(&p, "perfect", 0, p.y.last * p.y.step);
	} else {
		put_figure(&p, "accuracy", f->accuracy);
		put_baseline(&p, "all rows", positive_share(c), positive_share(c));
	}
	put_curve(&p, &c->calibration, false);
	for (const struct ps_point *point = points; point <= last; point++)
		ps_put_printf(svg,
		              "<circle cx=\"%.2f\" cy=\"%.2f\" r=\"4\" fill=\"" ACCENT "\"/>\n",
		              x_of(&p, point->x), y_of(&p, point->y));
	ps_put_printf(svg, "</g>\n");
}

/* ps_show leaves only two characters that XML forbids. */
static void
put_escaped(struct ps_buffer *svg, const char *text)
{
	struct ps_shown shown = ps_show(ps_str_of(text));

	for (struct ps_str rest = ps_str_of(shown.text); rest.text < rest.end;) {
		uint32_t c = ps_utf8_take(&rest.text, rest.end);

		if (c < 0x80 && !strchr("&<>", (int)c))
			ps_put_printf(svg, "%c", (int)c);
		else
			ps_put_printf(svg, "&#%" PRIu32 ";",
			              c == 0xfffe || c == 0xffff ? 0xfffd : c);
	}
}

static void
put_heading(struct ps_buffer *svg, const struct ps_curves *c, uint64_t rows,
            struct ps_label positive)
{
	char number[PS_NUMBER_SIZE] = "";

	if (!isnan(positive.number))
		ps_format_double(number, positive.number);
	ps_put_printf(svg,
	              "<text x=\"%d\" y=\"42\" font-size=\"21\">Predicting the label <tspan "
	              "font-weight=\"bold\">",
	              LEFT);
	put_escaped(svg, number[0] ? number : positive.word);
	ps_put_printf(svg, "</tspan> in %" PRIu64 " rows, %.3g%% positive</text>\n", rows,
	              100 * positive_share(c));
}

int
ps_plot_write(const char *path, const struct ps_curves *curves, const struct ps_figures *figures,
              struct ps_label positive, struct ps_error *err)
{
	struct ps_output *output = NULL;
	struct ps_buffer svg = { 0 };
	bool failed;

	ps_put_printf(&svg,
	              "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
	              "viewBox=\"0 0 %d %d\" "
	              "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"16\" fill=\"" INK
	              "\">\n"
	              "<title>ROC, precision-recall and calibration curves</title>\n"
	              "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
	              WIDTH, HEIGHT, WIDTH, HEIGHT);
	put_heading(&svg, curves, figures->rows, positive);
	put_roc(&svg, curves, figures);
	put_precision(&svg, curves, figures);
	put_calibration(&svg, curves, figures);
	ps_put_printf(&svg, "</svg>\n");
	failed = (svg.failed ? ps_fail_memory(err) : ps_output_open(&output, path, err)) < 0 ||
	         ps_output_write(output, svg.data, svg.size, err) < 0 ||
	         ps_output_commit(output, err) < 0;
	ps_output_free(output);
	ps_buffer_free(&svg);
	return failed ? -1 : 0;
}
