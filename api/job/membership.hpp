// Whether mpirun or srun started this process as one of several, and as which.
#pragma once

#include <optional>
#include <string>

namespace roofline::api {

struct Membership {
  int rank = 0;
  int ranks = 1;
  std::string job;  ///< The same in all ranks, and where the launcher allows, in no other job.
};

/// From the environment. Nothing for a job of one.
std::optional<Membership> own_membership();

}  // namespace roofline::api
