// The sections that every format of a report may have beside its table of kernels.
#pragma once

#include "roofline/advice/advice.hpp"
#include "roofline/placement/result.hpp"
#include "roofline/reports/kernel_notes.hpp"
#include "roofline/reports/listing.hpp"
#include "roofline/reports/table.hpp"

namespace roofline {

struct RankedStep {
  const Listed* row;  ///< Null for a step of a whole model.
  AdviceStep step;
  std::string saving;  ///< "about 15 ms, 6% of the run". Empty where that has no meaning.
  std::string marks;   ///< Of the rows that it is for. Empty if none of them is listed.
};

/// The steps of those kernels, the largest saving first, and then the verdicts on the longest of
/// the others. A sweep has each kind of step once.
std::vector<RankedStep> ranked_steps(const Listing& listing);

std::string saving_of(const AdviceStep& step, const Kernel& kernel, const Result& result);

std::string report_advice(const Listing& listing, const Terminal& terminal);

/// The regions that the program marks, after an empty line, if there are any.
std::string report_regions(const Listing& listing, const Terminal& terminal, Detail detail);

/// Adds the notes on its rows.
Table region_table(const Listing& listing, Notes& notes);

/// Empty where it would only repeat the table of kernels.
Table call_tree_table(const Result& result);

/// Each rank's time in the first kernels that are listed. Of many ranks, it has those that spent
/// the most and the least time there.
Table rank_table(const std::vector<Listed>& listed, const Result& result);

/// The time of a model's step, its least time, its idle time and its coverage.
std::vector<std::string> step_lines(const Result& model);

std::string gpu_idle_sentence(double idle_seconds, double share_of_span);

/// How the steps were found, and the time and idle time of the one that the timeline shows.
std::string step_sentence(const Timeline& timeline);

/// A model's collectives, and its copies between host and device.
Table transfer_table(const Result& result);

/// The machine code inside the listed operators, and its operations over those of their formulas.
Table code_table(const std::vector<Listed>& listed);

std::string spec_heading(const Result& result);

/// A row for each call of a spec, marked in order.
Table call_table(const Result& result);

/// Empty unless sizes were swept and timed.
std::string fit_of(const Result& result);

}  // namespace roofline
