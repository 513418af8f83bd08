// Splits text into rows and cells, as RFC 4180 does with any delimiter.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "roofline/limits.hpp"

namespace roofline::imports {

struct Record {
  int line = 0;
  std::vector<std::string> cells;  ///< Without the white space at their ends.
};

struct Delimited {
  char delimiter = ',';
  Record header;
  std::vector<Record> rows;  ///< Without the empty ones.
};

/// From the first line that is a header with a comma, a semicolon, a tab or a bar between its
/// cells. A header is looked for only within `limits::kCsvPreamble`.
std::optional<Delimited> find_table(std::string_view text,
                                    const std::function<bool(const Record&)>& is_header,
                                    const limits::Limit& most_rows);

}  // namespace roofline::imports
