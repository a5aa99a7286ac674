// Draws the page's charts as inline SVG, in a size that does not depend on the number of samples.
// The page's style gives them their colours.
#pragma once

#include "replay/report/document.h"

// A change and its interval on a scale from -`limit` to `limit`, over the band of the threshold.
void chart_write_bar(FILE *stream, Estimate estimate, double limit, double threshold);

// Two charts: the sides' distributions, and their samples in order.
void chart_write_figure(FILE *stream, const Figure *figure);
