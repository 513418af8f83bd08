// A spec's kernel once it is compiled for its target.
#pragma once

#include <fcntl.h>

#include <memory>

#include "api/analyze_spec.hpp"
#include "api/compile.hpp"
#include "roofline/formats/json.hpp"
#include "roofline/signature.hpp"

namespace roofline::api {

/// By the user or the time limit, so that trying again would not help.
class Stopped : public Error {
 public:
  using Error::Error;
};

class SpecKernel {
 public:
  virtual ~SpecKernel() = default;

  /// The work of one call of the sweep, and its time if that can be had.
  virtual Kernel analyze(std::size_t call) = 0;

  Signature signature;
};

/// What both kinds share. They fill in the result's program, and its machine as far as they
/// measure.
struct SpecJob {
  const SpecRequest& request;
  const Context& context;
  Result& result;
  TemporaryFolder folder;

  /// Runs a compiler, whose messages go to standard error, and notes the headers that it read.
  /// Throws if it fails.
  void compile(std::vector<std::string> words,
               std::map<std::string, std::string> environment = {}) const;

  /// Holds the arguments against the signature. Returns false if the request wants no validation.
  [[nodiscard]] bool validate(const Signature& signature) const;

  void warn_once(const std::string& text) const;

  /// The kernel child's command for one call. `kernel_child.hpp` lists the orders.
  [[nodiscard]] Command child(std::size_t call, Json order) const;
  /// Throws the child's own message, or else how it ended.
  void require_success(const Ending& ending) const;
  /// Runs it, and returns its answer.
  [[nodiscard]] Json ask(const Command& command) const;

  File nothing = File::open("/dev/null", O_RDWR);
};

std::unique_ptr<SpecKernel> host_kernel(const SpecJob& job);
std::unique_ptr<SpecKernel> gpu_kernel(const SpecJob& job);

}  // namespace roofline::api
