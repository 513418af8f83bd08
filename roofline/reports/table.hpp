// Lays out columns of text within a terminal's width.
#pragma once

#include <string>
#include <vector>

#include "roofline/reports/text.hpp"

namespace roofline {

struct Column {
  std::string title;
  bool right_aligned = false;
  int least_width = 0;  ///< If not 0, cells may be shortened to this.
  int drop_order = 0;   ///< If not 0, the column may be left out, the lowest first.
};

using Row = std::vector<std::string>;

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
};

/// Shortens, and then drops, only as much as the width demands. Cells are made printable.
std::string layout_table(const std::vector<Column>& columns, std::vector<Row> rows,
                         const Terminal& terminal);

inline std::string layout_table(const Table& table, const Terminal& terminal) {
  return layout_table(table.columns, table.rows, terminal);
}

}  // namespace roofline
