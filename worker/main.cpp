// `roofline-worker [REQUESTS]` answers the requests in that file, or else on standard input.
//
// Probes, the kernels of specs and the library's work all run here, also on a launcher's machine.
#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "backend/remote_machine.hpp"
#include "backend/worker_targets.hpp"
#include "system/linux_calls.hpp"
#include "targets/backends.hpp"
#include "worker/library_requests.hpp"

namespace roofline::worker {
namespace {

double value_of(const Kernel& kernel) {
  return too_short(kernel.time) ? NAN : kernel.time.seconds;
}

microbench::Observer observer_over(Channel& client) {
  using enum EventKind;
  const auto send = [&client](const Event& event) { return tell(client, event); };
  return {
      .note = [=](const Note& own) { send({note, own}); },
      .warning = [=](const Note& own) { send({warning, own}); },
      .progress = [=](double share) { send({progress, "", share}); },
      .before_probe = [=](const Probe& own) { return send({before_probe, identify(own.shape)}); },
      .after_probe =
          [=](const Outcome& own) {
            send({after_probe, own.id, own.figure ? value_of(*own.figure) : NAN, own.failure,
                  own.figure});
          },
      .validating = [=](const std::string& kernel) { send({validation, kernel}); },
      .before_run = [=](const Kernel& own) { return send({before_run, label_of(own)}); },
      .after_run =
          [=](const Kernel& own, const std::string& failure) {
            send({after_run, label_of(own), value_of(own), failure});
          }};
}

int serve(const std::filesystem::path& program, const char* requests) {
  // The client's other files must not stay open for as long as we run, and nothing that a kernel or
  // a compiler reads or prints may touch the channel.
  if (requests == nullptr) {
    close_descriptors_from(STDERR_FILENO + 1);
  }
  Channel client(requests != nullptr ? File::open(requests, O_RDONLY)
                                     : File(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)),
                 File(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    dup2(File::open("/dev/null", O_RDWR).descriptor(), stream);
  }
  // On a launcher's machine it has another name, and a script of this name starts it.
  const std::filesystem::path folder = program.parent_path();
  Context context{.installation = {.prefix = folder.parent_path().parent_path(),
                                   .worker = folder / kWorkerName},
                  .registry = listed_backends(),
                  .observer = observer_over(client),
                  .interrupts = &interrupts(),
                  .client = &client};
  std::vector<Service> services = {service<OpenMachine>(), service<FindRoof>(),
                                   service<AnalyzeKernel>()};
  std::ranges::copy(target_services(), std::back_inserter(services));
  std::ranges::copy(launcher_services(), std::back_inserter(services));
  for (const Backend& backend : context.registry.all()) {
    std::ranges::copy(backend.services, std::back_inserter(services));
  }
  int status = 0;
  while (const std::optional<bool> succeeded = serve_one(services, context, client)) {
    status = *succeeded ? 0 : 1;
  }
  return status;
}

}  // namespace
}  // namespace roofline::worker

int main(int count, char** words) {
  try {
    return roofline::worker::serve(words[0], count > 1 ? words[1] : nullptr);
  } catch (const std::exception& error) {
    std::cerr << "roofline-worker is started by roofline and its library: " << error.what() << '\n';
    return 1;
  }
}
