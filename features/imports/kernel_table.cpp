// Reads a table of kernels with declared work, from CSV or YAML.
#include <algorithm>
#include <set>

#include "features/imports/delimited.hpp"
#include "features/imports/import.hpp"
#include "features/imports/quantity.hpp"
#include "roofline/formats/fields.hpp"
#include "roofline/spec.hpp"

namespace roofline::imports {
namespace {

enum Field : std::uint8_t { kName, kDType, kFlops, kBytes, kSeconds, kUnit, kThreads, kLevel };

struct FieldRow {
  const char* name;
  std::string_view titles;
  Dimension dimension = Dimension::count;
  const char* example = "";
};

constexpr auto kFields = std::to_array<FieldRow>({
    {"name", "name kernel"},
    {"dtype", "dtype precision"},
    {"flops", "flops flop ops operations", Dimension::count, "2e9 or 2 GFLOP"},
    {"bytes", "bytes", Dimension::bytes, "4096 or 2 GiB"},
    {"seconds", "seconds time duration", Dimension::seconds, "0.25 or 1.5 ms"},
    {"unit", "unit"},
    {"threads", "threads", Dimension::count, "8"},
    {"level", "level"},
});

/// A title may have a unit after it: "Time (ms)", "time_ms".
struct Title {
  std::optional<Field> field;
  std::string unit;
};

Title title_of(std::string_view text) {
  text = trimmed(text.substr(text.starts_with('#') ? 1 : 0));
  const std::string_view word = text.substr(0, text.find_first_of(" _([/"));
  if (is_among(text, "kflop mflop gflop tflop")) {
    return {kFlops, std::string(text)};
  }
  std::string unit(text.substr(word.size()));
  unit.erase(0, unit.starts_with(" in ") ? 4 : unit.starts_with('/') ? 1 : 0);
  std::erase_if(unit, [](char letter) {
    return std::string_view(" _()[]").find(letter) != std::string::npos;
  });
  for (std::size_t i = 0; i < kFields.size(); ++i) {
    const bool takes_unit = i >= kFlops && i <= kSeconds && scale_of(unit, kFields[i].dimension);
    if (is_among(word, kFields[i].titles) &&
        (unit.empty() || takes_unit || (i == kName && is_among(unit, "name")))) {
      return {static_cast<Field>(i), unit};
    }
  }
  return {};
}

struct Cell {
  std::string text;
  std::string unit;  ///< That of its column.
};

struct Line {
  std::string place;
  std::array<Cell, kFields.size()> cells;
};

void put(Line& line, const Title& title, std::string text, std::set<Field>& seen) {
  if (!seen.insert(*title.field).second) {
    throw Error(fmt::format("{}: two columns give '{}'; leave one out", line.place,
                            kFields[*title.field].name));
  }
  line.cells[*title.field] = {std::move(text), title.unit};
}

class TableReader {
 public:
  /// `usual_point` says that a point is the decimal mark unless a number shows otherwise.
  TableReader(std::span<const Line> lines, bool usual_point, const Defaults& defaults)
      : usual_point_(usual_point), defaults_(defaults) {
    for (const Line& line : lines) {
      for (const Field field : {kFlops, kBytes, kSeconds}) {
        marks_.see(line.cells[field].text);
      }
    }
  }

  [[nodiscard]] Kernel kernel_of(const Line& line) const {
    const auto& cells = line.cells;
    Kernel kernel{.name = cells[kName].text, .is_loop = false};
    Workload& work = kernel.work;
    work.origin = kernel.time.origin = Origin::declared;
    if (kernel.name.empty()) {
      throw Error("the kernel has no name");
    }
    try {
      static_cast<void>(Json(kernel.name).dump());
    } catch (const Json::exception&) {
      throw Error("the name is not in UTF-8; save the table as \"CSV UTF-8\"");
    }
    const std::optional<double> flops = number(line, kFlops);
    const std::optional<DType> dtype =
        word<DType>(line, kDType) ? word<DType>(line, kDType) : defaults_.dtype;
    if (flops > 0 && !dtype) {
      throw Error("its flops have no dtype; fill that in, or give --dtype");
    }
    if (flops && dtype) {
      work.declared_ops[*dtype] = *flops;
    }
    work.unknown_because = flops ? "" : "no flops declared";
    if (const std::optional<double> bytes = number(line, kBytes)) {
      work.declared_bytes[word<Level>(line, kLevel).value_or(defaults_.level)] = *bytes;
    }
    work.declared_unit = word<Unit>(line, kUnit);
    if (const std::optional<double> threads = number(line, kThreads)) {
      work.declared_threads = kernel.time.threads =
          positive_field<int>(Json{{"threads", *threads}}, "threads");
    }
    if (const std::optional<double> seconds = number(line, kSeconds)) {
      kernel.time.seconds =
          *seconds > 0 ? *seconds : throw Error("'seconds' must be above 0, or empty");
      kernel.time.thread_seconds = *seconds * kernel.time.threads;
      kernel.time.is_clocked = true;
    }
    return kernel;
  }

 private:
  static bool is_blank(const Cell& cell) {
    return cell.text.empty() || is_among(cell.text, "- n/a na null");
  }

  template <Word T>
  static std::optional<T> word(const Line& line, Field field) {
    const Cell& cell = line.cells[field];
    return is_blank(cell) ? std::nullopt : std::optional(parse<T>(cell.text, kFields[field].name));
  }

  [[nodiscard]] std::optional<double> number(const Line& line, Field field) const {
    const Cell& cell = line.cells[field];
    const FieldRow& column = kFields[field];
    if (is_blank(cell)) {
      return std::nullopt;
    }
    const bool is_usual =
        usual_point_ && !marks_.is_mixed() && cell.text.find(',') == std::string::npos;
    if (is_ambiguous(cell.text) && !marks_.known() && !is_usual) {
      throw Error(fmt::format(
          "'{}' in '{}' may have thousands or decimals; leave the mark out, or add a decimal",
          cell.text, column.name));
    }
    const std::optional<Quantity> quantity = read_quantity(cell.text, marks_.known().value_or('.'));
    const std::optional<double> scale =
        quantity ? scale_of(quantity->unit.empty() ? cell.unit : quantity->unit, column.dimension)
                 : std::nullopt;
    if (quantity && (quantity->unit.empty() ? cell.unit : quantity->unit).ends_with("FLOPS")) {
      throw Error(fmt::format("'{}' in FLOPS may be a rate; give the count, in FLOP", cell.text));
    }
    if (!scale || !std::isfinite(quantity->number * *scale)) {
      throw Error(fmt::format("'{}' must be a number from 0 up, such as {}, not '{}'", column.name,
                              column.example, cell.text));
    }
    return quantity->number * *scale;
  }

  DecimalMark marks_;
  bool usual_point_;
  Defaults defaults_;
};

void add_kernels(Imported& imported, std::span<const Line> lines, bool usual_point,
                 const Defaults& defaults) {
  const TableReader reader(lines, usual_point, defaults);
  for (const Line& line : lines) {
    imported.kernels.push_back(at_place(line.place, [&] { return reader.kernel_of(line); }));
  }
  if (lines.empty()) {
    throw Error("the table has no rows");
  }
}

bool is_table_header(const Record& record) {
  std::set<Field> fields;
  for (const std::string& cell : record.cells) {
    if (!cell.empty()) {
      fields.insert(title_of(cell).field.value_or(kLevel));
    }
  }
  return fields.contains(kName) &&
         (fields.contains(kSeconds) || fields.contains(kFlops) || fields.contains(kBytes));
}

/// Notes, rules and totals.
bool is_remark(const Record& record, const Line& line, std::size_t columns, bool has_dtypes) {
  const auto is_rule = [](const std::string& cell) {
    return cell.find_first_not_of("-:=") == std::string::npos;
  };
  const auto is_number = [](const std::string& cell) {
    return read_quantity(cell, '.').has_value();
  };
  std::string name = line.cells[kName].text;
  std::erase_if(name, [](char letter) { return letter == ':' || letter == ' '; });
  const bool is_total =
      is_among(name, "total totals subtotal grandtotal") || (has_dtypes && is_among(name, "sum"));
  return std::ranges::count_if(record.cells, std::not_fn(is_rule)) <= 1 ||
         record.cells.front().starts_with('#') || (is_total && line.cells[kDType].text.empty()) ||
         (record.cells.size() < columns && std::ranges::none_of(record.cells, is_number));
}

/// Returns whether the line holds units, as one under the header may.
bool take_units(const Line& line, std::span<Title> titles) {
  const auto unit_in = [&](Field field) {
    return title_of(kFields[field].name + (" " + line.cells[field].text));
  };
  const auto is_unit = [&](Field field) { return unit_in(field).field.has_value(); };
  if (!line.cells[kName].text.empty() ||
      !std::ranges::all_of(std::array{kFlops, kBytes, kSeconds}, is_unit)) {
    return false;
  }
  for (Title& title : titles) {
    if (title.field >= kFlops && title.field <= kSeconds && title.unit.empty()) {
      title.unit = unit_in(*title.field).unit;
    }
  }
  return true;
}

}  // namespace

std::optional<Imported> read_csv_table(std::string_view text, const Defaults& defaults) {
  const std::optional<Delimited> table = find_table(text, is_table_header, limits::kKernels);
  if (!table) {
    return std::nullopt;
  }
  Imported imported;
  std::vector<Title> titles;
  for (const std::string& cell : table->header.cells) {
    if (!titles.emplace_back(title_of(cell)).field && !cell.empty()) {
      imported.warnings.push_back(fmt::format("the column '{}' is not used", cell));
    }
  }
  const bool has_dtypes = std::ranges::count(titles, kDType, &Title::field) > 0;
  std::size_t needed_cells = 0;
  for (std::size_t i = 0; i < titles.size(); ++i) {
    needed_cells = titles[i].field && titles[i].field <= kSeconds ? i + 1 : needed_cells;
  }
  std::vector<Line> lines;
  for (const Record& record : table->rows) {
    Line line{fmt::format("line {}", record.line)};
    std::set<Field> seen;
    for (std::size_t i = 0; i < std::min(titles.size(), record.cells.size()); ++i) {
      if (titles[i].field) {
        put(line, titles[i], record.cells[i], seen);
      }
    }
    const auto beyond =
        std::span(record.cells).subspan(std::min(titles.size(), record.cells.size()));
    if (lines.empty() && take_units(line, titles)) {
      continue;
    }
    if (record.cells == table->header.cells || is_remark(record, line, titles.size(), has_dtypes)) {
      imported.warnings.push_back(line.place + " is no kernel, and is left out");
    } else if (!std::ranges::all_of(beyond, &std::string::empty) ||
               record.cells.size() < needed_cells) {
      throw Error(
          fmt::format("{}: it has {} cells, and the header {}; quote a cell that holds '{}'",
                      line.place, record.cells.size(), titles.size(), table->delimiter));
    } else {
      lines.push_back(std::move(line));
    }
  }
  add_kernels(imported, lines, table->delimiter == ',', defaults);
  return imported;
}

std::optional<Imported> read_yaml_table(const Json& json, const Defaults& defaults) {
  const Json& list = json.contains("kernels") ? json["kernels"] : json;
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_object)) {
    return std::nullopt;
  }
  limits::kKernels.check(list.size());
  std::vector<Line> lines;
  for (const Json& entry : list) {
    Line& line = lines.emplace_back(Line{fmt::format("entry {}", lines.size() + 1)});
    std::set<Field> seen;
    for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
      const Title title = title_of(key);
      if (!title.field) {
        std::vector<std::string> names;
        std::ranges::transform(kFields, std::back_inserter(names), &FieldRow::name);
        throw Error(
            fmt::format("{}: unknown key '{}'; {}", line.place, key, suggestion(key, names)));
      }
      // With an exponent, a number that YAML has read is not ambiguous.
      put(line, title,
          value.is_number_float() && title.field != kName
              ? fmt::format("{:.17e}", value.get<double>())
          : value.is_string() ? std::string(trimmed(value.get<std::string>()))
                              : std::string(trimmed(to_text(value, -1))),
          seen);
    }
  }
  Imported imported;
  add_kernels(imported, lines, /*usual_point=*/true, defaults);
  return imported;
}

}  // namespace roofline::imports
