// Tells the files that roofline wrote from those of others.
#include "roofline/formats/own_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>
#include <string_view>

#include "roofline/files/files.hpp"
#include "roofline/formats/json_text.hpp"
#include "roofline/model/error.hpp"

namespace roofline {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHeadBytes = 1 << 16;
constexpr const char* kBufferMark = ".roofline-buffers";

/// How a format starts, and a text that follows within the head of the file.
struct Hallmark {
  std::string_view start;
  std::string_view later;
};

// A CSV header that ends otherwise has a column of the user's.
constexpr std::string_view kResultColumns = "name,file,line,kind,sizes,threads,seconds,dtype,ops,";
constexpr std::string_view kDiffColumns = "label,quantity,verdict,old_seconds,new_seconds,ratio,";

constexpr auto kHallmarks = std::to_array<Hallmark>({
    {kResultColumns, ",link_bytes,link_origin\r\n"},
    {kResultColumns, ",limiter_seconds,limiter_share\r\n"},
    {kResultColumns, ",partial,warnings\r\n"},
    {kResultColumns, ",advice,max_gain\r\n"},
    {kDiffColumns, ",partial,warnings\r\n"},
    {kDiffColumns, ",work_ratio,machine_ratio\r\n"},
    {"figure,dtype,unit,op,accumulator,instruction,level,", ",samples,disturbed\r\n"},
    {"### Roofline\n\nOne call of ", ""},
    {"### Roofline\n\nKernels on ", ""},
    {"### Roofline\n\nKernels counted without running ", ""},
    {"### Roofline\n\n", " ran for "},
    {"### Roofline\n\n", ", imported as run on "},
    {"### Roofline comparison\n\nAt a tolerance of ", ""},
    {"### Roofs of ", "\n\n| figure | threads | value | spread | origin | method |\n"},
    {R"(<svg xmlns="http://www.w3.org/2000/svg" width="760" )", ">\n<title>Roofline of "},
    {"<!doctype html>\n", "<noscript>This page draws its chart with JavaScript. `roofline report"},
    {"// roofline probe: ", ""},
    {"{\n  \"format\": \"roofline-diff\",\n", ""},
    {"{\n  \"format\": \"roofline-error\",\n", ""},
});

// It also serves for a result that was cut short, and spares the parsing of a large one.
constexpr std::string_view kResultStart = "{\n  \"format\": \"roofline-result\",\n";

std::string head_of(const fs::path& path) {
  std::string head(kHeadBytes, '\0');
  std::ifstream in(path, std::ios::binary);
  in.read(head.data(), std::ssize(head));
  head.resize(in.gcount());
  return head;
}

/// People write machines too. Ours have every list, even an empty one, and no comments.
bool is_saved_yaml_machine(const std::string& text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  return has("\noverheads:") && has("\ncapacities:") && !has("\n#") && !has(" # ");
}

Content content_of_json(const std::string& text) {
  const Json document = parse_json(text);
  const Json format = document.value("format", Json());
  if (format == "roofline-result") {
    return Content::result;
  }
  const bool is_saved_machine = format == "roofline-machine" && document.contains("overheads") &&
                                document.contains("capacities");
  return is_saved_machine || format == "roofline-diff" ? Content::output : Content::foreign;
}

Content content_of_regular_file(const fs::path& path) {
  const std::string head = head_of(path);
  if (head.starts_with(kResultStart)) {
    return Content::result;
  }
  if (std::ranges::any_of(kHallmarks, [&](const Hallmark& mark) {
        return head.starts_with(mark.start) && head.find(mark.later) != std::string::npos;
      })) {
    return Content::output;
  }
  try {
    if (head.starts_with("format: \"roofline-machine\"\n")) {
      return is_saved_yaml_machine(read_file(path)) ? Content::output : Content::foreign;
    }
    return head.starts_with('{') ? content_of_json(read_file(path)) : Content::foreign;
  } catch (const Error&) {
    return Content::foreign;
  }
}

}  // namespace

Content content_of(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_regular_file(status)) {
    return fs::file_size(path, error) == 0 ? Content::nothing : content_of_regular_file(path);
  }
  return fs::is_directory(status) || fs::is_block_file(status) ? Content::foreign
                                                               : Content::nothing;
}

void require_replaceable(const fs::path& path) {
  if (content_of(path) == Content::foreign) {
    throw UsageError(fmt::format(
        "'{}' exists, and roofline did not write it; remove it, or save under another name",
        path.string()));
  }
}

void claim_buffer_folder(const fs::path& folder) {
  make_folder(folder);
  std::error_code error;
  const bool has_arrays =
      std::ranges::any_of(fs::directory_iterator(folder, error),
                          [](const auto& entry) { return entry.path().extension() == ".npy"; });
  if (fs::exists(folder / kBufferMark, error)) {
    return;
  }
  if (has_arrays) {
    throw UsageError(fmt::format(
        "'{}' has .npy files that the program's buffers could replace; name another folder, or "
        "allow that with: touch {}",
        folder.string(), (folder / kBufferMark).string()));
  }
  write_file(folder / kBufferMark, "");
}

}  // namespace roofline
