// Another machine, reached through a launcher: its targets, and the way to ask its agent.
#pragma once

#include "api/analyze.hpp"
#include "api/remote/bootstrap.hpp"
#include "roofline/formats/json.hpp"

namespace roofline::api {

class RemoteMachine {
 public:
  RemoteMachine(const std::string& launcher, int gpu, const Context& context);

  /// `agent.hpp` lists the requests. Throws the agent's error, or Disconnected.
  Json ask(const Json& request, const std::function<void(const Json&)>& on_event = {});

  /// Into the folder of a spec's kernel.
  void put(const std::string& name, const std::filesystem::path& file);
  /// Those that the file needs, and that are not there yet.
  void put_libraries_of(const std::filesystem::path& file);

  [[nodiscard]] const std::string& host() const { return host_; }
  [[nodiscard]] const std::vector<std::string>& targets() const { return targets_; }
  /// With -march=native and -mtune=native spelled out for that machine.
  [[nodiscard]] std::vector<std::string> translated(const std::vector<std::string>& flags) const;

 private:
  void put(const std::string& name, const std::filesystem::path& file, bool is_library);
  Json await_answer(const std::function<void(const Json&)>& on_event);

  Connection connection_;
  Libraries sent_;
  std::string host_;
  std::vector<std::string> targets_;
  std::vector<std::string> native_flags_;
};

/// The same context, with the targets, the kernels and the peak cache of the launcher's machine.
Context launched(const std::string& launcher, int gpu, Context context);

}  // namespace roofline::api
