// Whether mpirun or srun started this process as one of several.
#include "api/job/membership.hpp"

#include <array>
#include <charconv>
#include <cstdlib>

namespace roofline::api {
namespace {

struct Launcher {
  const char* rank;
  const char* ranks;
};

// Open MPI; MPICH and its kin; Slurm, which comes last since the others may run inside it. A batch
// script has a rank too, but is no step.
constexpr auto kLaunchers =
    std::to_array<Launcher>({{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                             {"PMI_RANK", "PMI_SIZE"},
                             {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}});

constexpr std::array kJobVariables = {"PMIX_NAMESPACE",   "OMPI_MCA_orte_precondition_transports",
                                      "I_MPI_HYDRA_UUID", "PMI_JOBID",
                                      "SLURM_JOB_ID",     "PBS_JOBID",
                                      "LSB_JOBID"};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<int> number_in(const char* name) {
  const std::string_view text = variable(name);
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<Membership> own_membership() {
  for (const Launcher& launcher : kLaunchers) {
    const std::optional<int> rank = number_in(launcher.rank);
    const std::optional<int> ranks = number_in(launcher.ranks);
    if (!rank || !ranks) {
      continue;
    }
    if (*ranks < 2 || *rank < 0 || *rank >= *ranks) {
      return std::nullopt;
    }
    // Only some of Open MPI's ranks are in a step: those that its daemons start on other nodes.
    std::string job(&launcher != kLaunchers.data() ? variable("SLURM_STEP_ID") : "");
    for (const char* name : kJobVariables) {
      job.append(" ").append(variable(name));
    }
    return Membership{*rank, *ranks, job};
  }
  return std::nullopt;
}

}  // namespace roofline::api
