// Reads the pages that `ncu --csv` writes.
#include "features/imports/nsight_csv.hpp"

#include <algorithm>

#include "features/imports/delimited.hpp"
#include "features/imports/quantity.hpp"
#include "roofline/parse.hpp"

namespace roofline::imports {
namespace {

std::optional<std::size_t> column_of(const Record& header, std::string_view title) {
  const auto found = std::ranges::find(header.cells, lower_case(title), lower_case);
  return found != header.cells.end() ? std::optional(found - header.cells.begin()) : std::nullopt;
}

const std::string& cell_at(const Record& row, std::optional<std::size_t> column) {
  static const std::string kNone;
  return column && *column < row.cells.size() ? row.cells[*column] : kNone;
}

std::optional<double> scale_of_plain_unit(std::string_view unit) {
  for (const Dimension dimension :
       {Dimension::seconds, Dimension::bytes, Dimension::count, Dimension::hertz}) {
    if (const std::optional<double> scale = scale_of(unit, dimension)) {
      return scale;
    }
  }
  return unit == "%" ? std::optional(0.01) : std::nullopt;
}

/// Of "Mbyte", "us" or "cycle/nsecond".
std::optional<double> scale_of_unit(std::string_view unit) {
  const std::size_t slash = unit.find('/');
  const std::optional<double> above = scale_of_plain_unit(unit.substr(0, slash));
  const std::optional<double> below =
      slash == std::string_view::npos ? 1 : scale_of_plain_unit(unit.substr(slash + 1));
  return above && below ? std::optional(*above / *below) : std::nullopt;
}

bool is_header(const Record& record) {
  return column_of(record, "ID") && column_of(record, "Process ID") &&
         column_of(record, "Kernel Name");
}

struct Reading {
  std::size_t launch;
  const std::string& name;
  const std::string& unit;
  const std::string& value;
};

void add_readings(const std::vector<Reading>& readings, std::vector<ProfiledLaunch>& launches) {
  DecimalMark marks;
  for (const Reading& reading : readings) {
    if (!reading.unit.empty()) {
      marks.see(reading.value);
    }
  }
  for (const auto& [launch, name, unit, value] : readings) {
    // Nsight prints two or six decimals, so where nothing shows the mark, three digits are a group.
    const std::optional<Quantity> quantity = read_quantity(value, marks.known().value_or(' '));
    const std::optional<double> scale = scale_of_unit(unit);
    // Some labels stand for a rate in one section, and for a share in another.
    const bool is_share_by_label = unit == "%" && name.find("__") == std::string::npos;
    if (quantity && quantity->unit.empty() && scale) {
      const double number = quantity->number * *scale;
      double& kept = launches[launch]
                         .metrics.emplace(name + (is_share_by_label ? " %" : ""), number)
                         .first->second;
      kept = name == kTensorCountLabel ? std::max(kept, number) : kept;
    } else if (name == "device__attribute_display_name") {
      launches[launch].device = value;
    }
  }
}

}  // namespace

std::optional<std::vector<ProfiledLaunch>> read_nsight_launches(std::string_view text) {
  const std::optional<Delimited> table = find_table(text, is_header, limits::kCsvRows);
  if (!table) {
    return std::nullopt;
  }
  const Record& header = table->header;
  const auto [id, process, kernel, capability, name, unit, value] = [&](auto... titles) {
    return std::array{column_of(header, titles)...};
  }("ID", "Process ID", "Kernel Name", "CC", "Metric Name", "Metric Unit", "Metric Value");
  std::vector<ProfiledLaunch> launches;
  std::map<std::pair<std::string, std::string>, std::size_t> numbers;
  std::vector<Reading> readings;
  const Record* units = &header;
  for (const Record& row : table->rows) {
    units = cell_at(row, id).empty() ? &row : units;
    // Some sections of the details page hold narrower tables of their own, as of NUMA nodes.
    if (!read_quantity(cell_at(row, id), '.') || cell_at(row, kernel).empty() ||
        (name && cell_at(row, name).empty())) {
      continue;
    }
    const auto [number, is_new] =
        numbers.try_emplace({cell_at(row, id), cell_at(row, process)}, launches.size());
    if (is_new) {
      launches.push_back({.kernel = cell_at(row, kernel), .capability = cell_at(row, capability)});
    }
    if (name) {
      readings.push_back(
          {number->second, cell_at(row, name), cell_at(row, unit), cell_at(row, value)});
    }
    for (std::size_t i = 0; !name && i < std::min(header.cells.size(), row.cells.size()); ++i) {
      if (units == &header) {
        throw Error("the raw page has no row of units under its header");
      }
      // Each launch gets a copy of the name. No metric that is read has one this long.
      if (constexpr std::size_t kLongest = 256;
          header.cells[i].size() + cell_at(*units, i).size() <= kLongest) {
        readings.push_back({number->second, header.cells[i], cell_at(*units, i), row.cells[i]});
      }
    }
  }
  add_readings(readings, launches);
  return launches;
}

std::map<std::string, KernelMetrics> read_nsight_sums(std::string_view text) {
  std::map<std::string, KernelMetrics> kernels;
  for (const ProfiledLaunch& launch :
       read_nsight_launches(text).value_or(std::vector<ProfiledLaunch>())) {
    KernelMetrics& kernel = kernels[launch.kernel];
    ++kernel.launches;
    for (const auto& [name, value] : launch.metrics) {
      kernel.sums[name] += value;
    }
  }
  return kernels;
}

}  // namespace roofline::imports
