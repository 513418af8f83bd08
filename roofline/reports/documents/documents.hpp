// Results, machines and comparisons as files for people: CSV, Markdown, SVG and HTML.
#pragma once

#include "roofline/reports/plot.hpp"

namespace roofline {

std::string to_csv(const Result& result);
std::string to_csv(const Machine& machine);
std::string to_csv(const Comparison& comparison);

/// Its header, and then a line for each kernel and each region. With neither, the one entry also
/// holds the row of its caveats.
std::vector<std::string> csv_lines(const Result& result);

std::string to_markdown(const Result& result);
std::string to_markdown(const Machine& machine);
std::string to_markdown(const Comparison& comparison);

/// A panel for each device and number of threads.
std::string to_svg(const Plot& plot);

/// One file that needs no network.
std::string to_html(const Result& result);
std::string to_html(const Machine& machine);
std::string to_html(const Comparison& comparison);

/// As `write_result`, with the notes and the summary of the text report.
std::string to_json(const Result& result);
std::string to_json(const Comparison& comparison);

}  // namespace roofline
