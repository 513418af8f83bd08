// The advice that a report gives first: what could save the program most.
#pragma once

#include "roofline/advice.hpp"
#include "roofline/reports/listing.hpp"

namespace roofline {

struct RankedStep {
  std::size_t kernel;
  Step step;
  std::string saving;  ///< "15 ms, 6% of the run". Empty where that has no meaning.
};

/// The steps of those kernels, the largest saving first, and then the verdicts on the longest of
/// the others. A sweep has each kind of step once.
std::vector<RankedStep> ranked_steps(const Advice& advice, const std::vector<Listed>& listed,
                                     const Result& result);

std::string saving_of(const Step& step, const Kernel& kernel, const Result& result);

std::string report_advice(const std::vector<Listed>& listed, const Result& result,
                          const Terminal& terminal);

}  // namespace roofline
