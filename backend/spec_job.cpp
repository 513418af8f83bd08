// What the runners of specs share.
#include "backend/spec_job.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <list>

#include "backend/remote_machine.hpp"
#include "roofline/files/files.hpp"
#include "roofline/formats/yaml.hpp"
#include "roofline/model/error_kinds.hpp"
#include "roofline/text/display.hpp"
#include "roofline/text/symbols.hpp"

namespace roofline {
namespace {

constexpr const char* kSentSpec = "spec.yaml";

/// The files that a compiler's rule for Make lists after its target.
std::vector<std::string> prerequisites_in(const std::string& rule) {
  std::vector<std::string> files(1);
  for (std::size_t i = std::min(rule.find(": "), rule.size()) + 1; i < rule.size(); ++i) {
    const std::string_view pair = std::string_view(rule).substr(i, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (pair == "\\\n" || std::isspace(static_cast<unsigned char>(rule[i])) != 0) {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

}  // namespace

void run_compiler(Command command, const std::string& what, const TemporaryFolder& folder) {
  const File nothing = File::open("/dev/null", O_RDONLY);
  command.environment["TMPDIR"] = folder.path();
  command.input = nothing.descriptor();
  // A terminal keeps the compiler's colours. A file in memory takes its words even on a full disk.
  const File log(isatty(STDERR_FILENO) != 0 ? -1 : memfd_create("compiler", MFD_CLOEXEC));
  command.errors = log.descriptor();
  command.output = log.descriptor() >= 0 ? log.descriptor() : STDERR_FILENO;
  const ExitStatus ending = Process(command).wait();
  const std::string output =
      log.descriptor() >= 0 ? read_file(fmt::format("/proc/self/fd/{}", log.descriptor())) : "";
  static_cast<void>(std::fwrite(output.data(), 1, output.size(), stderr));
  if (ending.interrupted) {
    throw Error("interrupted");
  }
  if (ending.status() != 0) {
    throw CompilerFailed(fmt::format("cannot compile {}: the compiler {}", what, describe(ending)),
                         output);
  }
}

void SpecJob::compile(std::vector<std::string> words) const {
  compile_all({{.arguments = std::move(words)}});
}

void SpecJob::compile_all(std::vector<Command> commands) const {
  const std::filesystem::path rule = folder.path() / "rule";
  write_file(rule, "");
  commands.front().arguments.insert(commands.front().arguments.end(), {"-MD", "-MF", rule});
  for (Command& command : commands) {
    command.interrupts = context.interrupts;
  }
  const File nothing = File::open("/dev/null", O_RDWR);
  std::list<Process> others;
  for (Command quiet : std::span(commands).subspan(1)) {
    quiet.environment["TMPDIR"] = folder.path();
    quiet.input = quiet.output = quiet.errors = nothing.descriptor();
    others.emplace_back(quiet);
  }
  run_compiler(commands.front(), request.spec.source.string(), folder);
  for (std::size_t next = 1; Process& other : others) {
    const ExitStatus ending = other.wait();
    if (ending.interrupted) {
      throw Error("interrupted");
    }
    // One that failed runs again, to say why.
    if (ending.status() != 0) {
      run_compiler(commands[next], request.spec.source.string(), folder);
    }
    ++next;
  }
  result.program.headers = prerequisites_in(read_file(rule));
  // -MMD would also leave out those of a user's -isystem.
  std::erase_if(result.program.headers, [&](const std::string& header) {
    return header.starts_with("/usr/") && !header.starts_with("/usr/src/");
  });
}

bool SpecJob::validate(const Signature& signature) const {
  if (request.validates) {
    context.observer.validating(function_name(signature.symbol));
    failing_as<BadInput>([&] { check_arguments(request.spec, signature); });
  }
  return request.validates;
}

void SpecJob::deliver(const std::vector<std::string>& names) const {
  if (!context.remote) {
    return;
  }
  RemoteMachine& machine = *context.remote;
  for (const std::string& name : names) {
    const std::string content = whole_content_of(folder.path() / name);
    machine.put(name, content);
    if (content.starts_with("\177ELF")) {
      machine.put_libraries_of(folder.path() / name);
    }
  }
  // The files that the spec names get names of ours. Its source only has to exist.
  Json document = read_document(request.spec.path);
  document["source"] = "source";
  machine.put("source", "");
  const std::vector<Argument>& arguments = request.spec.calls.front().arguments;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].file.empty()) {
      const std::string name = fmt::format("argument-{}.npy", i);
      document[Json::json_pointer(arguments[i].path)]["file"] = name;
      machine.put(name, whole_content_of(arguments[i].file));
    }
  }
  machine.put(kSentSpec, to_yaml(document));
}

CallSite SpecJob::site_of(std::size_t call) const {
  return {context.remote ? context.remote->folder() / kSentSpec : request.spec.path,
          context.remote ? context.remote->folder() : folder.path(),
          call,
          request.warm_up_calls,
          request.spec.cold_caches,
          request.threads,
          request.time_limit.count()};
}

void require_not_stopped(const ExitStatus& ending, Seconds time_limit) {
  if (ending.interrupted) {
    throw Stopped("interrupted");
  }
  if (ending.timed_out) {
    throw Stopped({"the kernel ran past the time limit of " + with_prefix(time_limit.count(), "s"),
                   Remedy::raise_time_limit});
  }
}

}  // namespace roofline
