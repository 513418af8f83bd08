// Where outputs may go.
#include "cli/destinations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/console.hpp"
#include "roofline/files/files.hpp"
#include "roofline/formats/own_files.hpp"
#include "roofline/model/error_kinds.hpp"

namespace roofline::cli {
namespace {

namespace fs = std::filesystem;

/// Through any link, and whether or not the file exists yet. Devices and pipes lose nothing.
bool is_same_file(const fs::path& output, const fs::path& other) {
  std::error_code ignored;
  return !other.empty() && !fs::is_other(output, ignored) &&
         (fs::equivalent(output, other, ignored) || behind_links(output) == behind_links(other));
}

bool is_input(const fs::path& output, std::span<const std::string> inputs) {
  return is_same_file(output, "/dev/stdin") ||
         std::ranges::any_of(inputs,
                             [&](const std::string& input) { return is_same_file(output, input); });
}

/// The first of "a.json", "a.1.json", "a.2.json" and so on that is accepted.
template <class Accept>
std::string first_accepted_name(const fs::path& wanted, const Accept& accept) {
  fs::path path = wanted;
  for (int number = 1; !accept(path); ++number) {
    path = fs::path(wanted).replace_extension(
        fmt::format("{}{}", number, wanted.extension().string()));
  }
  return path;
}

std::string name_for_result(const fs::path& wanted, std::span<const std::string> inputs) {
  return first_accepted_name(wanted, [&](const fs::path& path) {
    const Content content = content_of(path);
    return (content == Content::nothing || content == Content::result) && !is_input(path, inputs);
  });
}

}  // namespace

std::vector<std::string> files_named_in(std::span<const std::string> words) {
  std::vector<std::string> files(words.begin(), words.end());
  for (const std::string& word : words) {
    if (const std::size_t sign = word.find_first_of("=@"); sign != std::string::npos) {
      files.push_back(word.substr(sign + 1));
    }
    // A letter may have its value attached: "-iin.json".
    if (word.size() > 2 && word[0] == '-' && word[1] != '-') {
      files.push_back(word.substr(2));
    }
  }
  return files;
}

void check_destinations(std::span<const std::string> outputs, std::span<const std::string> inputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string& output = outputs[i];
    if (is_input(output, inputs)) {
      throw UsageError(fmt::format("'{}' is an input; name another file with -o", output));
    }
    for (const std::string& earlier : outputs.first(i)) {
      if (is_same_file(output, earlier)) {
        throw UsageError(fmt::format("the outputs '{}' and '{}' are one file", earlier, output));
      }
    }
    failing_as<CannotWrite>([&] { require_writable(output); });
    require_replaceable(output);
  }
}

void save(const std::string& path, const std::string& text) {
  if (content_of(path) == Content::foreign) {
    const std::string other = first_accepted_name(
        path, [](const fs::path& own) { return content_of(own) == Content::nothing; });
    write_file(other, text);
    throw Error(fmt::format("something else has written '{}' meanwhile, so {} was saved instead",
                            path, other));
  }
  write_file(path, text);
  say("saved " + path);
}

std::string default_output(std::span<const std::string> inputs) {
  return name_for_result(kDefaultOutput, inputs);
}

void save_over_backup(const std::string& path, const std::string& text,
                      std::span<const std::string> inputs) {
  std::error_code error;
  const fs::file_status earlier = fs::status(path, error);
  if (!fs::is_regular_file(earlier)) {
    save(path, text);
    return;
  }
  // A new name takes no room on a full disk. A link stays, and what it leads to is moved.
  const fs::path real = behind_links(path);
  const std::string backup = name_for_result(path + ".old", inputs);
  if (fs::rename(real, backup, error); error) {
    write_file(backup, read_file(real), earlier.permissions());
    fs::remove(real, error);
  }
  write_file(path, text, earlier.permissions());
  say("saved " + path);
}

}  // namespace roofline::cli
