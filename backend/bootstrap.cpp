// Starts the worker on a machine that has only a shell.
#include "backend/bootstrap.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "roofline/files/files.hpp"
#include "roofline/text/parse.hpp"
#include "system/installation.hpp"
#include "system/temporary_folder.hpp"

namespace roofline {
namespace {

namespace fs = std::filesystem;

// The x86-64 ABI fixes this name.
constexpr const char* kLoader = "/lib64/ld-linux-x86-64.so.2";

// The only code that the other shell gets. Names and contents follow as data, and each only once it
// is asked for, since a shell reads ahead in its script. The script puts the markers of its answers
// together only as it prints them, since a terminal echoes it, cut at any place.
constexpr std::string_view kScript = R"sh({
umask 077
answer() { printf '\nroofline-%s %s\n' "$1" "$2"; }
refuse() { answer refusal "$1"; exit 1; }
[ "$(uname -sm)" = "Linux x86_64" ] || refuse "it is no x86-64 Linux machine"
[ -t 0 ] && refuse "the launcher gives it a terminal, which garbles files; leave out -t or --pty"
remedy="end the launcher with: env TMPDIR=FOLDER"
folder=$(mktemp -d "${TMPDIR:-/tmp}/roofline-XXXXXX") || refuse "it cannot make a folder; $remedy"
trap 'rm -rf "$folder"' EXIT
trap exit HUP INT PIPE TERM
while answer ready "${folder##*/}"; read -r size name || exit; [ "$name" ]; do
  head -c "$size" >"$folder/$name" && chmod +x "$folder/$name" || refuse "its disk is full; $remedy"
done
[ -x "$folder/program" ] || refuse "its temporary folder allows no programs; $remedy"
TMPDIR=$folder HWLOC_PLUGINS_PATH=$folder/none "$folder/roofline-worker"
exit
}
)sh";

// It takes the worker's name. An RPATH from the build would win over what was
// sent. The loader knows the program itself by the empty name.
constexpr std::string_view kStarter = R"sh(#!/bin/sh
here=${0%/*}
exec "$here/loader" --inhibit-rpath '' --library-path "$here${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
  "$here/program" "$@"
)sh";

/// Passes over what a login prints. Returns the name of the folder.
std::string await_shell(Connection& connection) {
  constexpr std::string_view kReady = "roofline-ready ";
  constexpr std::string_view kRefusal = "roofline-refusal ";
  for (;;) {
    const std::optional<std::string> next = connection.channel().read_line();
    if (!next) {
      connection.fail_as_closed();
    }
    const std::string& line = *next;
    if (line.starts_with(kReady)) {
      return line.substr(kReady.size());
    }
    if (line.starts_with(kRefusal)) {
      connection.fail(fmt::format("the other machine cannot be used: {}",
                                  trimmed(line.substr(kRefusal.size()))));
    }
    if (line.find(kReady) != std::string::npos) {
      connection.fail("the launcher puts a label before each line; turn that off");
    }
  }
}

}  // namespace

Libraries libraries_of(const fs::path& file) {
  const TemporaryFolder folder;
  const File list = File::open(folder.path() / "list", O_WRONLY | O_CREAT);
  const ExitStatus ending = Process({.arguments = {kLoader, "--list", file},
                                     .environment = {{"LD_PRELOAD", ""}},
                                     .output = list.descriptor()})
                                .wait();
  if (ending.status() != 0) {
    throw Error(fmt::format("cannot find the libraries that {} needs; set LD_LIBRARY_PATH",
                            file.filename().string()));
  }
  Libraries libraries;
  std::istringstream lines(read_file(folder.path() / "list"));
  for (std::string line; std::getline(lines >> std::ws, line);) {
    constexpr std::string_view kArrow = " => ";
    if (const std::size_t arrow = line.find(kArrow);
        arrow != std::string::npos && line.find('/') > arrow) {
      const std::size_t start = arrow + kArrow.size();
      libraries[line.substr(0, arrow)] = line.substr(start, line.rfind(" (0x") - start);
    }
  }
  return libraries;
}

std::string whole_content_of(const fs::path& file) {
  std::ostringstream content;
  const std::ifstream in(file);
  if (!in) {
    throw Error(fmt::format("cannot read {}: {}", file.string(), system_message(errno)));
  }
  content << in.rdbuf();
  return std::move(content).str();
}

Libraries start_worker(Connection& connection, const fs::path& worker) {
  Libraries libraries = libraries_of(worker);
  // The GPU's driver there asks for these, and they must be of one version with the C library.
  const fs::path system = libraries.at("libc.so.6").parent_path();
  for (const char* name : {"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"}) {
    if (exists(system / name)) {
      libraries.try_emplace(name, system / name);
    }
  }
  Channel& channel = connection.channel();
  channel.write(kScript);
  const std::string folder = await_shell(connection);
  connection.expect_pulse();
  const auto put = [&](std::string_view name, std::string_view content) {
    channel.write(fmt::format("{} {}\n", content.size(), name));
    channel.write(content);
    if (await_shell(connection) != folder) {
      connection.fail("the launcher starts several processes; have it start one, as with -n1");
    }
  };
  // The small file goes first: it fits in the pipe, whoever is at its other end.
  put(kWorkerName, kStarter);
  Libraries files = libraries;
  files.insert({{"program", worker}, {"loader", kLoader}});
  for (const auto& [name, path] : files) {
    put(name, whole_content_of(path));
  }
  channel.write("0\n");
  return libraries;
}

}  // namespace roofline
