// Makes one result of the traces of a model, and places its operators.
#pragma once

#include "backend/context.hpp"
#include "features/imports/torch/model_trace.hpp"

namespace roofline::analysis {

using imports::torch::ModelTrace;

/// The built-in formulas, and those of the files.
operators::OperatorTable operator_table(std::span<const std::string> formula_files);

/// If the threads of the median run waited for a CPU for long. There is at least one run.
void warn_of_cpu_waits(std::span<const std::vector<ModelTrace>> runs, const Context& context);

/// Of one process, or of the ranks of a job. Returns a copy of `blank` for each device, with no
/// roofs.
std::vector<Result> devices_of_model(std::vector<ModelTrace> traces, const Result& blank,
                                     const Context& context);

/// On `machine`, or else on the device that it names: from the peak cache, from a datasheet, or by
/// measuring it if it is here. With `ran_here`, measuring comes first.
void place_model(Result& device, const std::optional<Machine>& machine, bool ran_here,
                 const Context& context);

/// Of operators that are placed on their own device already. On another, that is a projection.
void move_model_to(const Machine& machine, Result& device);

}  // namespace roofline::analysis
