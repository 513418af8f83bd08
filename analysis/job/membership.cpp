// Whether mpirun or srun started this process as one of several.
#include "analysis/job/membership.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <utility>
#include "roofline/text/parse.hpp"
#include "system/proc_files.hpp"

namespace roofline::analysis {
namespace {

struct Launcher {
  const char* rank;
  const char* ranks;
  bool is_by_port = false;  ///< Then `ranks` counts those of one node.
};

// Open MPI; MPICH and its kin, also with -pmi-port; Slurm, which comes last since the others may
// run inside it. A batch script has a rank too, but is no step.
constexpr auto kLaunchers =
    std::to_array<Launcher>({{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                             {"PMI_RANK", "PMI_SIZE"},
                             {"PMI_ID", "MPI_LOCALNRANKS", true},
                             {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}});

constexpr std::array kJobVariables = {"PMIX_NAMESPACE",   "OMPI_MCA_orte_precondition_transports",
                                      "I_MPI_HYDRA_UUID", "PMI_JOBID",
                                      "SLURM_JOB_ID",     "SLURM_RESTART_COUNT",
                                      "PBS_JOBID",        "LSB_JOBID"};

/// MPICH's launcher gives a job no name, but each of its proxies has the address of `mpiexec`.
std::string hydra_control_port() {
  constexpr int kMostAncestors = 8;
  pid_t process = getppid();
  for (int ancestor = 0; ancestor < kMostAncestors && process > 1; ++ancestor) {
    const auto words = split(read_proc_file(process, "cmdline"), std::string(1, '\0'));
    if (const auto option = std::ranges::find(words, "--control-port"); words.end() - option > 1) {
      return option[1];
    }
    process = status_number(process, "PPid");
  }
  return "";
}

std::optional<Membership> membership_under(const Launcher& launcher) {
  const std::optional<int> rank = number_in_variable(launcher.rank);
  const std::optional<int> ranks = number_in_variable(launcher.ranks);
  if (!rank || (launcher.is_by_port ? variable("PMI_PORT").empty() : !ranks)) {
    return std::nullopt;
  }
  Membership member{
      .rank = *rank, .ranks = ranks.value_or(1), .may_have_more = launcher.is_by_port};
  if (launcher.is_by_port) {
    // MPICH does not tell a node how many ranks the others have. So if the program never calls
    // MPI_Init, a node that starts after all lower ranks have finished replaces their result.
    // The ranks after this one on its node have higher numbers.
    const int after = member.ranks - 1 - number_in_variable("MPI_LOCALRANKID").value_or(*rank);
    member.ranks = *rank + 1 + std::max(0, after);
  }
  // Only some of Open MPI's ranks are in a step: those that its daemons start on other nodes.
  member.job = &launcher != kLaunchers.data() ? variable("SLURM_STEP_ID") : "";
  for (const char* name : kJobVariables) {
    member.job.append(" ").append(variable(name));
  }
  member.job += std::string_view(launcher.rank).starts_with("PMI_") ? hydra_control_port() : "";
  return member;
}

}  // namespace

std::optional<int> number_in_variable(const char* name) {
  const std::string value = variable(name);
  const std::string_view text = value;
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Membership> own_membership() {
  for (const Launcher& launcher : kLaunchers) {
    if (const std::optional<Membership> member = membership_under(launcher)) {
      const bool is_one_of_several = (member->ranks > 1 || member->may_have_more) &&
                                     member->rank >= 0 && member->rank < member->ranks;
      return is_one_of_several ? member : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace roofline::analysis
