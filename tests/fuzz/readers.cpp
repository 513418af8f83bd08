// Feeds bytes to each parser, and uses what comes out as the product does.
#include "tests/fuzz/readers.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "features/imports/import.hpp"
#include "features/imports/torch/model_trace.hpp"
#include "features/operators/formula_file.hpp"
#include "features/profile/sampling.hpp"
#include "features/ptx/parser.hpp"
#include "features/ptx/rewriter.hpp"
#include "roofline/files/files.hpp"
#include "roofline/formats/machine_file.hpp"
#include "roofline/formats/result_file.hpp"
#include "roofline/formats/yaml.hpp"
#include "roofline/placement/operators.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "roofline/spec/npy.hpp"
#include "system/temporary_folder.hpp"
#include "targets/cuda/programs/device_rows.hpp"

namespace roofline::testing {
namespace {

void read_ptx(const std::string& bytes) {
  const ptx::Module module = ptx::parse_module(bytes, "k.ptx");
  ptx::entry_signatures(module);
  const ptx::CountedModule counted(module);
}

void read_csv(const std::string& bytes) {
  imports::read_import(bytes, {.dtype = DType::fp32});
}

/// Each call replaces the file of the one before.
std::string file_with(std::string_view bytes) {
  static const int file = memfd_create("fuzz", MFD_CLOEXEC);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw std::runtime_error("cannot write a file in memory");
  }
  return fmt::format("/proc/self/fd/{}", file);
}

void read_array(const std::string& bytes) {
  Argument array{.file = file_with(bytes)};
  array.shape = npy_shape(array.file, array.type);
  std::vector<std::byte> data(array.bytes());
  read_npy(array.file, data);
}

void read_formula(const std::string& bytes) {
  using Whole = std::numeric_limits<std::int64_t>;
  const std::array<std::string, 4> names = {"n", "m", "i", "k"};
  const std::array<std::int64_t, 4> values = {1024, Whole::max(), 0, Whole::min()};
  const Number number = Expression(bytes, names).evaluate(values);
  for (const DType dtype : {DType::fp8, DType::fp32, DType::int8, DType::int64}) {
    if (holds({dtype}, number)) {
      encode(ElementType{dtype}, number);
    }
  }
}

void read_text(const std::string& bytes) {
  parse_document(bytes);
  Lines lines;
  parse_yaml(bytes, &lines);
}

/// What one thread leaves of a module with three counters and a region. Returns where it ends.
abi::Offset lay_out_profile(const profile::Mapping& mapping, std::string_view manifest) {
  constexpr std::size_t kCounters = 3;
  constexpr abi::Offset kBlock = sizeof(abi::Header);
  constexpr abi::Offset kRegion = kBlock + sizeof(abi::Counters) + (2 * kCounters * 8);
  constexpr abi::Offset kWork = kRegion + sizeof(abi::Region);
  constexpr abi::Offset kRecord = kWork + sizeof(abi::RegionWork) + (4 * kCounters * 8);
  abi::Header* header = &mapping.header();
  *abi::at<abi::ModuleRecord>(header, kRecord) = {manifest.size(), 1, kCounters};
  manifest.copy(abi::at<char>(header, kRecord + sizeof(abi::ModuleRecord)), manifest.size());
  std::fill_n(
      abi::values_after(new (abi::at<void>(header, kBlock)) abi::Counters{.record = kRecord}),
      kCounters, 7);
  std::fill_n(abi::values_after(new (abi::at<void>(header, kWork)) abi::RegionWork{kRecord}),
              kCounters, 5);
  *abi::at<abi::Region>(header, kRegion) = {
      .id = 1 << 20, .name = "step", .work = {kWork}, .sums = {2, 2, 900, 9, false, {{"fp32"}}}};
  header->first_record = kRecord;
  header->slots_used = 1;
  abi::Slot& slot = header->slots[0];
  slot.marker = 1 << 16;
  slot.thread = 1;
  slot.first_counters = kBlock;
  slot.first_region = kRegion;
  return kRecord + sizeof(abi::ModuleRecord);
}

/// A manifest, and after a zero byte the writes of a stray pointer: two bytes pick a word of the
/// header, the slot or the records, and eight replace it.
void read_profile(const std::string& bytes) {
  const profile::Mapping mapping(/*warm_up_calls=*/bytes.size() % 2);
  const std::size_t manifest_bytes = std::strlen(bytes.c_str());
  const abi::Offset end = lay_out_profile(mapping, bytes.substr(0, manifest_bytes));
  constexpr abi::Offset kSlots = sizeof(abi::Header) - sizeof(abi::Header::slots);
  const std::array<std::pair<abi::Offset, abi::Offset>, 3> parts = {
      {{0, 80}, {kSlots, 800}, {sizeof(abi::Header), end - sizeof(abi::Header)}}};
  for (std::size_t at = manifest_bytes + 1; at + 10 <= bytes.size(); at += 10) {
    const auto [start, size] = parts[(bytes[at] & 0xFF) % parts.size()];
    const abi::Offset word = start + ((8 * (bytes[at + 1] & 0xFF)) % size);
    bytes.copy(abi::at<char>(&mapping.header(), word), 8, at + 2);
  }
  int samples = 0;
  profile::Part part({}, {});
  profile::watch_counted_run(mapping,
                             {std::chrono::steady_clock::now(),
                              [&] { return samples++ == 0 ? RunState::running : RunState::ended; }},
                             nullptr, std::nullopt, part);
}

/// The lines that the CUPTI hook writes. No time is allowed for counting, so no PTX is read.
void read_gpu_records(const std::string& bytes) {
  static const TemporaryFolder folder;
  write_file(folder.path() / cuda::kActivityPrefix, bytes);
  std::set<std::string> problems;
  cuda::rows_of(cuda::read_records(folder.path()), 0, {[](int) { return Device(); }, {}}, problems);
}

void write_reports(const Result& result) {
  report_result(result, {}, Detail::full);
  to_json(result);
  to_markdown(result);
  to_svg(plot_of(result));
  to_html(result);
}

void read_result(const std::string& bytes) {
  const Result result = result_from_json(parse_document(bytes));
  write_reports(result);
  report_comparison(compare(result, result, 0.1), {});
}

void report_trace(std::string_view trace, const operators::OperatorTable& table) {
  static const Machine machine = machine_from_json(read_document(ROOFLINE_FUZZ_MACHINE));
  imports::ByteStream stream(file_with(trace));
  for (Result& device : imports::torch::read_model_trace(stream, table).devices) {
    device.machine = machine;
    for (Kernel* kernel : kernels_of(device)) {
      spread_over_levels(*kernel, machine.device);
    }
    place_all(device);
    rank_by_loss(device);
    write_reports(device);
  }
}

void read_trace(const std::string& bytes) {
  static const operators::OperatorTable table;
  report_trace(bytes, table);
}

void read_operators(const std::string& bytes) {
  operators::OperatorTable table;
  operators::add_formulas(file_with(bytes), table);
  report_trace(R"({"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "mylib::linear", "pid": 1,
    "tid": 1, "ts": 0, "dur": 5, "args": {"Input Dims": [[2, 3, 4], [5, 4], [], []],
    "Input type": ["float", "float", "Scalar", ""], "Concrete Inputs": ["", "", "7", ""]}}]})",
               table);
}

constexpr auto kReaders = std::to_array<Reader>({{"ptx", read_ptx},
                                                 {"csv", read_csv},
                                                 {"npy", read_array},
                                                 {"formula", read_formula},
                                                 {"document", read_text},
                                                 {"profile", read_profile},
                                                 {"records", read_gpu_records},
                                                 {"result", read_result},
                                                 {"trace", read_trace},
                                                 {"operators", read_operators}});

}  // namespace

std::span<const Reader> readers() {
  return kReaders;
}

}  // namespace roofline::testing
