// Turns a compiler's arguments into the command that builds the same thing, instrumented.
#include "host/toolchain/compile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>

#include "host/toolchain/llvm_tools.hpp"
#include "roofline/files/files.hpp"
#include "roofline/model/error_kinds.hpp"
#include "system/program_command.hpp"

namespace roofline::host {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// Only to be looked at: the compiler gets the files themselves, and complains about bad ones.
void expand_response_files(const Words& words, int depth, Words& expanded) {
  constexpr int kDeepest = 16;
  // A file that names itself many times would stand for an endless list.
  constexpr std::size_t kMostWords = 100'000;
  for (const std::string& word : words) {
    try {
      if (word.starts_with('@') && depth < kDeepest && expanded.size() < kMostWords &&
          fs::is_regular_file(word.substr(1))) {
        expand_response_files(split_arguments(read_file(word.substr(1))), depth + 1, expanded);
      } else {
        expanded.push_back(word);
      }
    } catch (const std::runtime_error&) {
      expanded.push_back(word);
    }
  }
}

struct CompilerJob {
  bool has_input = false;
  bool has_input_to_link = false;  ///< Headers are only precompiled.
  bool stops_before_linking = false;
  bool links_in_part = false;
  bool is_shared = false;
  bool has_line_tables = false;
  bool asks_for_lto = false;
};

CompilerJob job_of(const Words& arguments) {
  Words words;
  expand_response_files(arguments, 0, words);
  const std::regex debug_level("-g(gdb|lldb|dwarf(-[2-5])?|line-tables-only|mlt|full)?([0-3])?");
  CompilerJob job;
  std::string language = "none";
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (is_one_of(word, {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--precompile"})) {
      job.stops_before_linking = true;
    } else if (word == "-r" || word == "-shared") {
      (word == "-r" ? job.links_in_part : job.is_shared) = true;
    } else if (word.starts_with("-x")) {
      language = word == "-x" && i + 1 < words.size() ? words[++i] : word.substr(2);
    } else if (is_one_of(word,
                         {"-o",          "-I",       "-L",         "-D",         "-U",
                          "-B",          "-J",       "-MF",        "-MT",        "-MQ",
                          "-include",    "-isystem", "-iquote",    "-idirafter", "-isysroot",
                          "--sysroot",   "-target",  "-Xclang",    "-Xlinker",   "-Xpreprocessor",
                          "-Xassembler", "-mllvm",   "-module-dir"})) {
      ++i;
    } else if (word == "-flto" || word.starts_with("-flto=") || word == "-fno-lto") {
      job.asks_for_lto = word != "-fno-lto";
    } else if (word.starts_with("-g") && std::regex_match(word, debug_level)) {
      job.has_line_tables = !word.ends_with('0');
    } else if (!word.starts_with('-') || word == "-" || word.starts_with("-l")) {
      const bool is_header = language == "none" ? is_one_of(fs::path(word).extension().string(),
                                                            {".h", ".hh", ".hpp", ".hxx"})
                                                : language.ends_with("-header");
      job.has_input = true;
      job.has_input_to_link = job.has_input_to_link || !is_header;
    }
  }
  return job;
}

Words compiler_for(Language language, const Toolchain& toolchain) {
  if (toolchain.clang.empty()) {
    throw NoCompiler(fmt::format("{}; {}", why_no_clang(), how_to_get_clang()));
  }
  if (language != Language::fortran) {
    return language == Language::c ? Words{toolchain.clang}
                                   : Words{toolchain.clang, "--driver-mode=g++"};
  }
  for (const char* name : {"flang", "flang-new"}) {
    if (const std::optional<fs::path> flang = find_llvm_program(toolchain.clang, name)) {
      return {*flang};
    }
  }
  throw Error(fmt::format("there is no flang in {}; {}", toolchain.clang.parent_path().string(),
                          how_to_get(ClangAddition::flang, toolchain.clang)));
}

/// Code must be counted after its last optimisation, and of the linkers only LLD loads a plugin.
bool has_plugin_linker(const Toolchain& toolchain) {
  return find_llvm_program(toolchain.clang, "ld.lld").has_value();
}

Words lto_flags(Language language, const Toolchain& toolchain) {
  if (language == Language::fortran || !has_plugin_linker(toolchain)) {
    return language == Language::fortran ? Words{"-fno-lto"}
                                         : Words{"-fno-lto", "-fno-whole-program-vtables"};
  }
  // ThinLTO imports functions without the record of their loops.
  return {"-flto=full", "-fno-fat-lto-objects"};
}

Words compile_flags(Language language, const CompilerJob& job, const Toolchain& toolchain) {
  Words flags = job.asks_for_lto ? lto_flags(language, toolchain) : Words{};
  flags.push_back("-fpass-plugin=" + toolchain.plugin.string());
  // The counters are thread-local, which the default code for programs cannot have in a library.
  if (job.is_shared) {
    flags.emplace_back("-fPIC");
  }
  if (!job.has_line_tables) {
    flags.emplace_back("-gline-tables-only");
  }
  if (language == Language::fortran) {
    return flags;
  }
  flags.insert(flags.end(),
               {"-gcolumn-info", "-DROOFLINE_INSTRUMENTED", "-idirafter", toolchain.headers});
  // That header's own folder would bring the other version's built-in headers too.
  if (const std::optional<fs::path> header = borrowed_openmp_header(toolchain.clang)) {
    flags.insert(flags.end(), {"-idirafter", toolchain.openmp,
                               fmt::format("-DROOFLINE_OMP_HEADER=\"{}\"", header->string())});
  }
  // A step that only assembles or links has no use for them, and may run with -Werror.
  flags.insert(flags.begin(), "--start-no-unused-arguments");
  flags.emplace_back("--end-no-unused-arguments");
  return flags;
}

/// They go before the user's, so that the C library follows the runtime whatever those say.
Words link_flags(const Toolchain& toolchain) {
  Words flags = {"-Wl,--whole-archive", toolchain.runtime, "-Wl,--no-whole-archive"};
  if (borrowed_openmp_header(toolchain.clang)) {
    // Clang calls this after a dynamic schedule, and libomp has it only from version 19.
    flags.insert(flags.end(), {"-L" + toolchain.openmp.string(),
                               "-Wl,--defsym=__kmpc_dispatch_deinit=roofline_rt_nothing"});
  }
  return flags;
}

}  // namespace

Words compiler_command(Language language, Words arguments, const Toolchain& toolchain) {
  Words command = compiler_for(language, toolchain);
  // Build files written for GCC have these. They only ask for reports, and clang refuses them.
  std::erase_if(arguments, [](const std::string& word) {
    return word.starts_with("-ftree-vectorizer-verbose=") || word.starts_with("-fopt-info");
  });
  const CompilerJob job = job_of(arguments);
  if (job.has_input) {
    const Words flags = compile_flags(language, job, toolchain);
    arguments.insert(std::ranges::find(arguments, "--"), flags.begin(), flags.end());
  }
  if (job.has_input_to_link && !job.stops_before_linking && !job.links_in_part) {
    std::ranges::copy(link_flags(toolchain), std::back_inserter(command));
    arguments.insert(std::ranges::find(arguments, "--"), "-lpthread");
  }
  if (job.has_input_to_link && !job.stops_before_linking && job.asks_for_lto &&
      has_plugin_linker(toolchain)) {
    const std::string load = "--load-pass-plugin=" + toolchain.plugin.string();
    // -Wl splits a path at its commas, but flang 19 has no -Xlinker.
    const Words flags = language == Language::fortran ? Words{"-fuse-ld=lld", "-Wl," + load}
                                                      : Words{"-fuse-ld=lld", "-Xlinker", load};
    arguments.insert(std::ranges::find(arguments, "--"), flags.begin(), flags.end());
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace roofline::host
