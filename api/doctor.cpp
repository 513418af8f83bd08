// Tries each thing that roofline needs. A trial returns what it found, or throws cause and remedy.
#include "api/doctor.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "api/analyze.hpp"
#include "api/compile.hpp"
#include "api/compiler_command.hpp"
#include "api/cuda_toolkit.hpp"
#include "api/llvm_tools.hpp"
#include "api/patching.hpp"
#include "api/temporary_folder.hpp"
#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"
#include "roofline/reports/text.hpp"
#include "targets/cuda/activity_names.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

constexpr Seconds kTimeLimit(120);
constexpr std::string_view kGetToolkit = "install NVIDIA's CUDA toolkit, and set CUDA_HOME to it";

/// Each program does this many fp64 operations.
constexpr double kOperations = 2000;

constexpr std::string_view kCProgram = R"(#include <stdlib.h>
#ifdef _OPENMP
#include <omp.h>
#endif
double a[1000];
int main(void) {
  a[0] = atoi("0");
#pragma omp parallel for
  for (int i = 0; i < 1000; ++i) ((volatile double*)a)[i] = ((volatile double*)a)[i] * 0.5 + 1;
  return 0;
})";

constexpr std::string_view kCxxProgram = R"(#include <new>
int main() {
  volatile double* a = new double[1000]();
  for (int i = 0; i < 1000; ++i) a[i] = a[i] * 0.5 + 1;
  delete[] a;
})";

constexpr std::string_view kFortranProgram = R"(real(8), volatile :: a(1000) = 0
do i = 1, 1000
  a(i) = a(i) * 0.5d0 + 1
end do
end
)";

struct Sample {
  Language language;
  std::string_view file;
  std::string_view text;
  std::string_view flag = "-O1";
};

/// Throws the first line that it printed, if it fails.
void run_quietly(std::vector<std::string> words, const TemporaryFolder& folder,
                 const Context& context) {
  const fs::path log = folder.path() / "log";
  const File nothing = File::open("/dev/null", O_RDONLY);
  const File output = File::open(log, O_WRONLY | O_CREAT | O_TRUNC);
  const std::string name = fs::path(words.front()).filename();
  const Ending ending = Process({.arguments = std::move(words),
                                 .environment = {{"TMPDIR", folder.path()}},
                                 .input = nothing.descriptor(),
                                 .output = output.descriptor(),
                                 .errors = output.descriptor(),
                                 .interrupts = context.interrupts,
                                 .time_limit = kTimeLimit})
                            .wait();
  if (ending.status() != 0) {
    std::string line;
    std::getline(std::istringstream(read_file(log)), line);
    throw Error(fmt::format("{} {}{}{}", name, describe(ending), line.empty() ? "" : ": ", line));
  }
}

template <class Step>
void with_remedy(std::string_view remedy, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    throw Error(fmt::format("{}; {}", error.what(), remedy));
  }
}

std::string try_installation(const Installation& installation) {
  std::vector<fs::path> parts = {installation.probe_child,
                                 installation.kernel_child,
                                 installation.agent,
                                 installation.runtime,
                                 installation.activity_hook,
                                 installation.headers / "roofline/annotate.h",
                                 installation.cuda_headers / "prelude.cuh",
                                 installation.configs / "sampling/standard.yaml"};
  if (llvm_version() != 0) {
    parts.push_back(installation.plugin);
  }
  for (const fs::path& part : parts) {
    if (access(part.c_str(), R_OK) != 0) {
      throw Error(fmt::format(
          "cannot read {}: {}; install roofline again, and move its folders only together",
          part.string(), system_message(errno)));
    }
  }
  return installation.program.parent_path().parent_path();
}

std::string try_temporary_folder() {
  const TemporaryFolder folder;
  const fs::path program = folder.path() / "program";
  with_remedy("set TMPDIR to another folder", [&] {
    write_file(program, "trial");
    fs::permissions(program, fs::perms::owner_all);
    if (access(program.c_str(), X_OK) != 0) {
      throw Error(fmt::format("{} allows no programs", folder.path().parent_path().string()));
    }
  });
  return folder.path().parent_path();
}

std::string try_cache(const fs::path& folder) {
  with_remedy("peaks are measured each time until ROOFLINE_CACHE_DIR names a writable folder", [&] {
    if (folder.empty()) {
      throw Error("there is no home folder");
    }
    make_folder(folder);
    const fs::path file = folder / fmt::format("trial-{}", getpid());
    write_file(file, "trial");
    fs::remove(file);
  });
  return folder;
}

/// Runs one probe, briefly.
std::string try_target(const Target& target) {
  const Device device = target.device();
  const std::vector<Probe> probes = target.probes(1);
  std::string failure = "it has no probe";
  target.measure(std::span(probes).first(std::min<std::size_t>(probes.size(), 1)),
                 {.least_rounds = 2, .overtime = 0, .least_seconds = 0},
                 {.outcome = [&](const Outcome& outcome) { failure = outcome.failure; }});
  if (!failure.empty()) {
    throw Error(fmt::format("cannot measure {}: {}", device.name, failure));
  }
  return fmt::format(
      "{}, {}", device.name,
      device.architecture.empty() ? counted(device.threads, "thread") : device.architecture);
}

/// Builds and runs it, and checks the counts. Returns the compiler.
std::string try_counting(const Sample& sample, std::string_view remedy, const Context& context) {
  const TemporaryFolder folder;
  const fs::path source = folder.path() / sample.file;
  const fs::path program = folder.path() / "program";
  write_file(source, sample.text);
  const std::vector<std::string> words =
      compiler_command(sample.language, {"-O1", std::string(sample.flag), source, "-o", program},
                       context.installation);
  with_remedy(remedy, [&] {
    run_quietly(words, folder, context);
    run_quietly({program}, folder, context);
  });
  Context silent = context;
  silent.observer = {};
  const Result result = analyze({.arguments = {program},
                                 .traffic = Traffic::off,
                                 .patches = false,
                                 .target = kHostTarget,
                                 .machine = Machine{.target = kHostTarget}},
                                silent);
  double operations = 0;
  for (const PlacedKernel& placed : result.kernels) {
    operations += ops_by_dtype(placed.kernel.work)[DType::fp64];
  }
  if (operations != kOperations) {
    throw Error(fmt::format("{} of a program's {} operations were counted; {}", operations,
                            kOperations, result.program.partial.value_or(std::string(remedy))));
  }
  return words.front();
}

std::string try_openmp(const Context& context) {
  const fs::path& clang = context.installation.clang;
  try_counting({Language::c, "a.c", kCProgram, "-fopenmp"},
               how_to_get(ClangAddition::openmp, clang), context);
  return borrowed_openmp_header(clang) ? "the libomp of another LLVM version" : "libomp";
}

std::string try_lto(const Context& context) {
  const std::string remedy = how_to_get(ClangAddition::lld, context.installation.clang);
  const std::optional<fs::path> lld = find_llvm_program(context.installation.clang, "ld.lld");
  if (!lld) {
    throw Error("there is no lld, so -flto is ignored; " + remedy);
  }
  try_counting({Language::c, "a.c", kCProgram, "-flto"}, remedy, context);
  return *lld;
}

std::string try_patching(const Installation& installation) {
  // This child waits for a request, which never comes.
  const Pipe pipe = make_pipe();
  const Process child(
      {.arguments = {installation.probe_child}, .input = pipe.reading.descriptor()});
  if (const std::optional<std::string> obstacle = why_not_traceable(child.id())) {
    throw Error("code of other compilers is not counted, since " + *obstacle);
  }
  return "ptrace is allowed";
}

std::string try_nvcc(const Context& context) {
  const std::optional<fs::path> nvcc = find_cuda_program("nvcc", context.installation);
  if (!nvcc) {
    throw Error(
        fmt::format("there is none in PATH or CUDA_HOME, for kernels that use CUDA's "
                    "headers and for `roofline nvcc`; {}",
                    kGetToolkit));
  }
  const TemporaryFolder folder;
  const fs::path source = folder.path() / "a.cu";
  write_file(source, "__global__ void twice(float* x) { *x *= 2; }\n");
  with_remedy("set NVCC_CCBIN to a g++ that this nvcc supports", [&] {
    run_quietly({*nvcc, "-ptx", source, "-o", folder.path() / "a.ptx"}, folder, context);
  });
  return *nvcc;
}

std::string try_cupti(const Installation& installation) {
  const std::optional<fs::path> found = find_cupti(installation);
  if (found && dlopen(found->c_str(), RTLD_NOW) != nullptr) {
    return *found;
  }
  for (const char* name : cuda::kCuptiLibraries) {
    if (dlopen(name, RTLD_NOW) != nullptr) {
      return name;
    }
  }
  throw Error(fmt::format("{}, so `roofline run` times no CUDA kernels; {}",
                          found ? found->string() + " does not load" : "there is no libcupti",
                          kGetToolkit));
}

std::string try_ncu(const Context& context) {
  constexpr std::string_view kRemedy = "install Nsight Compute, and add its folder to PATH";
  const std::optional<fs::path> ncu = find_cuda_program("ncu", context.installation);
  if (!ncu) {
    throw Error(fmt::format("there is none in PATH or CUDA_HOME, for --counters; {}", kRemedy));
  }
  with_remedy(kRemedy, [&] { run_quietly({*ncu, "--version"}, TemporaryFolder(), context); });
  return *ncu;
}

}  // namespace

void diagnose(const Context& context, const std::function<void(const Finding&)>& report) {
  const auto check = [&](std::string subject, bool is_essential,
                         const std::function<std::string()>& trial) {
    Finding finding{.subject = std::move(subject), .is_essential = is_essential};
    try {
      finding.detail = was_interrupted(context.interrupts) ? "" : trial();
      finding.works = true;
    } catch (const std::runtime_error& error) {
      finding.detail = error.what();
    }
    if (was_interrupted(context.interrupts)) {
      throw Error("interrupted");
    }
    report(finding);
    return finding.works;
  };
  const Installation& installation = context.installation;
  const fs::path& clang = installation.clang;

  // Without either, all else would fail for the same cause.
  const bool is_whole = check("installation", true, [&] { return try_installation(installation); });
  if (!check("temporary folder", true, try_temporary_folder) || !is_whole) {
    return;
  }
  check("peak cache", false, [&] { return try_cache(context.cache.folder); });
  for (const std::string& name : context.registry.names()) {
    check(name + " peaks", name == kHostTarget,
          [&] { return try_target(*context.registry.find(name)); });
  }
  const bool counts = check("C", true, [&] {
    return try_counting({Language::c, "a.c", kCProgram},
                        "if that clang works by itself, build roofline again with it", context);
  });
  if (counts) {
    check("C++", false, [&] {
      return try_counting({Language::cxx, "a.cpp", kCxxProgram},
                          how_to_get(ClangAddition::cxx_library, clang), context);
    });
    check("Fortran", false, [&] {
      return try_counting({Language::fortran, "a.f90", kFortranProgram},
                          how_to_get(ClangAddition::flang, clang), context);
    });
    check("OpenMP", false, [&] { return try_openmp(context); });
    check("LTO", false, [&] { return try_lto(context); });
  }
  check("other binaries", false, [&] { return try_patching(installation); });
  check("nvcc", false, [&] { return try_nvcc(context); });
  check("CUPTI", false, [&] { return try_cupti(installation); });
  check("ncu", false, [&] { return try_ncu(context); });
}

}  // namespace roofline::api
