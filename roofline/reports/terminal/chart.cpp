// Draws a log-log roofline in the terminal.
#include "roofline/reports/terminal/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ranges>
#include <vector>

#include "roofline/model/lists.hpp"
#include "roofline/reports/plot.hpp"
#include "roofline/reports/terminal/canvas.hpp"

namespace roofline {
namespace {

constexpr int kRows = 20;
constexpr int kMargin = 7;
constexpr int kMostColumns = 100;
constexpr std::size_t kMostCeilings = 3;
constexpr double kGiga = 1e9;

std::string_view colour_of(Level level) {
  constexpr std::array<std::string_view, 4> kColours = {"36", "32", "33", "35"};
  return kColours.at(static_cast<std::size_t>(level) % kColours.size());
}

/// Maps values to cells on a logarithmic scale.
struct Axis {
  double low;
  double high;
  int cells;

  [[nodiscard]] double cell(double value) const {
    return cells * std::log(value / low) / std::log(high / low);
  }
  [[nodiscard]] double value(double cell) const { return low * std::pow(high / low, cell / cells); }

  /// The cell of each power of ten, in units of `scale`, with its text.
  [[nodiscard]] std::map<int, std::string> ticks(double scale) const {
    std::map<int, std::string> ticks;
    for (int power = static_cast<int>(std::ceil(std::log10(low / scale)));
         std::pow(10, power) * scale < high; ++power) {
      const double tick = std::pow(10, power);
      ticks[static_cast<int>(cell(tick * scale))] = fmt::format("{:g}", tick);
    }
    return ticks;
  }
};

struct Envelope {
  std::vector<PlotRoof> compute;
  std::vector<PlotRoof> memory;
};

std::ranges::minmax_result<double> range_of(std::span<const PlotRoof> roofs) {
  return std::ranges::minmax(std::views::transform(roofs, &PlotRoof::rate));
}

Envelope fastest_roofs(const Machine& machine, int threads) {
  Envelope roofs;
  for (const PlotRoof& roof : roofs_of(machine)) {
    if (roof.threads == threads) {
      (roof.level ? roofs.memory : roofs.compute).push_back(roof);
    }
  }
  return roofs;
}

class Drawing {
 public:
  Drawing(Envelope roofs, const Axis& x, const Axis& y)
      : roofs_(std::move(roofs)), x_(x), y_(y), canvas_(x.cells, y.cells) {}

  void draw_roofs() {
    const double top = range_of(roofs_.compute).max;
    const double steepest = range_of(roofs_.memory).max;
    for (int half = 0; half < 2 * x_.cells; ++half) {
      const double column = (half + 0.5) / 2;
      const double intensity = x_.value(column);
      for (const PlotRoof& slope : roofs_.memory) {
        if (slope.rate * intensity <= top) {
          canvas_.dot(column, row_of(slope.rate * intensity), colour_of(*slope.level));
        }
      }
      for (const PlotRoof& flat : roofs_.compute) {
        if (flat.rate <= steepest * intensity) {
          canvas_.dot(column, row_of(flat.rate), "");
        }
      }
    }
  }

  /// A point whose cell is taken moves to the nearest free one in its row.
  void draw_point(const ChartPoint& point) {
    const int column = static_cast<int>(x_.cell(point.intensity));
    const int row = static_cast<int>(row_of(point.ops_per_second));
    for (int step = 0; step < x_.cells; ++step) {
      const int shift = step % 2 == 0 ? -step / 2 : (step + 1) / 2;
      if (canvas_.label(column + shift, row, std::string(1, point.mark), "1;7")) {
        columns_[point.mark] = column + shift;
        return;
      }
    }
  }

  /// Beside its point, or over it. Returns whether there was room.
  bool draw_ceiling(const ChartPoint& point) {
    if (!point.ceiling || !columns_.contains(point.mark)) {
      return false;
    }
    const auto& [rate, label] = *point.ceiling;
    const int column = columns_.at(point.mark);
    const int row = static_cast<int>(row_of(rate));
    const int width = static_cast<int>(label.size()) + 2;
    if (row != static_cast<int>(row_of(point.ops_per_second))) {
      return canvas_.label(column - (width / 2), row, fmt::format("={}=", label), "1");
    }
    return canvas_.label(column + 1, row, fmt::format("={} ", label), "1") ||
           canvas_.label(column - width, row, fmt::format(" {}=", label), "1");
  }

  void label_roofs() {
    for (const PlotRoof& flat : roofs_.compute) {
      const std::string text = fmt::format(" {} ", flat.label);
      int column = x_.cells - static_cast<int>(text.size());
      while (column >= 0 && !canvas_.label(column, static_cast<int>(row_of(flat.rate)), text, "")) {
        --column;
      }
    }
    for (const PlotRoof& slope : roofs_.memory) {
      const std::string_view text = row(*slope.level).label;
      for (int column = 1; column < x_.cells; ++column) {
        const double middle = x_.value(column + (static_cast<double>(text.size()) / 2));
        if (canvas_.label(column, static_cast<int>(row_of(slope.rate * middle)), text,
                          colour_of(*slope.level))) {
          break;
        }
      }
    }
  }

  [[nodiscard]] std::string render(const Terminal& terminal) const {
    std::string text;
    const auto y_ticks = y_.ticks(kGiga);
    for (int line = 0; line < y_.cells; ++line) {
      const auto tick = y_ticks.find(y_.cells - 1 - line);
      const bool ticked = tick != y_ticks.end();
      const char* edge = ticked ? "+" : "|";
      if (terminal.unicode) {
        edge = ticked ? "┤" : "│";
      }
      text += fmt::format("{:>{}}{}{}\n", ticked ? tick->second : "", kMargin - 1, edge,
                          canvas_.line(line, terminal));
    }
    return text + render_x_axis(terminal);
  }

 private:
  [[nodiscard]] double row_of(double rate) const { return y_.cells - y_.cell(rate); }

  [[nodiscard]] std::string render_x_axis(const Terminal& terminal) const {
    const auto ticks = x_.ticks(1);
    std::string axis = std::string(kMargin - 1, ' ') + (terminal.unicode ? "└" : "+");
    Canvas numbers(x_.cells + kMargin, 1);
    for (int column = 0; column < x_.cells; ++column) {
      const auto tick = ticks.find(column);
      if (tick == ticks.end()) {
        axis += terminal.unicode ? "─" : "-";
        continue;
      }
      axis += terminal.unicode ? "┬" : "+";
      const int half = static_cast<int>(tick->second.size()) / 2;
      numbers.label(kMargin + column - half, 0, tick->second, "");
    }
    return axis + "\n" + numbers.line(0, terminal) + "\n";
  }

  Envelope roofs_;
  Axis x_;
  Axis y_;
  Canvas canvas_;
  std::map<char, int> columns_;  ///< Of each mark.
};

}  // namespace

std::string draw_chart(const Machine& machine, int threads, std::span<const ChartPoint> points,
                       const Terminal& terminal) {
  const Envelope roofs = fastest_roofs(machine, threads);
  if (roofs.compute.empty() || roofs.memory.empty()) {
    return "";
  }
  const auto compute = range_of(roofs.compute);
  const auto memory = range_of(roofs.memory);
  // Every ridge point and every kernel is in view, with room on the right for labels.
  const int columns = std::clamp(terminal.columns, 30, kMostColumns) - kMargin;
  Axis x{
      .low = compute.min / memory.max / 8, .high = compute.max / memory.min * 8, .cells = columns};
  Axis y{.low = compute.min / 16, .high = compute.max * 1.5, .cells = kRows};
  for (const ChartPoint& point : points) {
    x.low = std::min(x.low, point.intensity / 2);
    x.high = std::max(x.high, point.intensity * 2);
    y.low = std::min(y.low, point.ops_per_second / 1.5);
    y.high = std::max(y.high, point.ops_per_second * 1.5);
  }
  y.low = std::min(y.low, x.low * memory.min);

  Drawing plot(roofs, x, y);
  plot.draw_roofs();
  for (const ChartPoint& point : points) {
    plot.draw_point(point);
  }
  plot.label_roofs();
  bool has_ceiling = false;
  for (const ChartPoint& point : points.first(std::min(points.size(), kMostCeilings))) {
    has_ceiling = plot.draw_ceiling(point) || has_ceiling;
  }

  std::string notes = wrap(
      fmt::format("Fastest traffic: {}", fmt::join(mapped(roofs.memory, &PlotRoof::label), ", ")),
      terminal.columns);
  for (const std::string& note : above_line_notes(mapped(points, [](const ChartPoint& point) {
         return AboveLine{{point.mark}, point.why_above};
       }))) {
    notes += wrap(note, terminal.columns);
  }
  return wrap(fmt::format("Gop/s against op/byte, on {}{}",
                          machine.device.is_gpu() ? "the whole GPU" : counted(threads, "thread"),
                          has_ceiling ? "; = marks the rate that a kernel's limiter allows" : ""),
              terminal.columns) +
         plot.render(terminal) + notes;
}

}  // namespace roofline
