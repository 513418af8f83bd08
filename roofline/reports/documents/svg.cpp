// Draws a plot for print: on white, with a shape as well as a colour for each level.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "roofline/reports/documents/chart_layout.hpp"
#include "roofline/reports/documents/documents.hpp"
#include "roofline/text/display.hpp"
#include "roofline/text/escapes.hpp"
#include "roofline/text/parse.hpp"

namespace roofline {
namespace {

constexpr double kWidth = 760;
constexpr double kHeight = 470;
constexpr double kLeft = 64;
constexpr double kTop = 34;
constexpr double kBottom = kHeight - 70;
// Of the widest fonts that a viewer may pick, at the size of 12.
constexpr double kLetter = 7.2;
constexpr std::size_t kMostMarkedCeilings = 8;
constexpr const char* kCeilingColour = kLimiterColour.light;

std::string marker(Level level, double x, double y, double radius, bool is_hollow) {
  const Look& look = look_of(level);
  return fmt::format(
      R"svg(<path d="{}" transform="translate({:.1f} {:.1f}) scale({:.1f})" fill="{}" stroke="{}" stroke-width="{:.2f}"/>)svg"
      "\n",
      look.shape, x, y, radius, is_hollow ? "white" : look.colour.light,
      is_hollow ? look.colour.light : "white", (is_hollow ? 1.3 : 0.7) / radius);
}

std::string line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" {}/>)"
                     "\n",
                     x1, y1, x2, y2, style);
}

std::string text_at(double x, double y, std::string_view text, std::string_view style = "",
                    std::string_view markup_after = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" {}>{}{}</text>)"
                     "\n",
                     x, y, style, xml_text(text), markup_after);
}

std::string tick_of(double power_of_ten) {
  const long power = std::lround(std::log10(power_of_ten));
  return power > 4 || power < -3 ? fmt::format("1e{}", power) : fmt::format("{:g}", power_of_ten);
}

struct DrawnAxis {
  double low = 0;
  double high = 0;
  double start = 0;
  double end = 0;

  [[nodiscard]] double at(double value) const {
    return start + ((end - start) * std::log(value / low) / std::log(high / low));
  }
  [[nodiscard]] std::vector<double> decades() const {
    const int step = 1 + static_cast<int>(std::log10(high / low) / 9);
    std::vector<double> values;
    for (int power = static_cast<int>(std::ceil(std::log10(low))); std::pow(10, power) <= high;
         power += step) {
      values.push_back(std::pow(10, power));
    }
    return values;
  }
};

struct Box {
  double left, top, right, bottom;

  [[nodiscard]] bool meets(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

class Panel {
 public:
  Panel(const Plot& plot, int threads) {
    double gutter = 20;
    for (const PlotRoof& roof : plot.roofs) {
      if (roof.threads == threads) {
        (roof.level ? slopes_ : flats_).push_back(&roof);
        gutter = std::max(gutter, roof.level ? 0 : 18 + (kLetter * display_width(roof.label)));
      }
    }
    for (const PlotPoint& point : plot.points) {
      if (point.threads == threads) {
        points_.push_back(&point);
      }
    }
    std::ranges::stable_sort(flats_, std::greater{}, &PlotRoof::rate);
    std::ranges::stable_sort(slopes_, std::greater{}, &PlotRoof::rate);
    const auto [across, up] = first_view(plot, threads);
    x_ = {across.low, across.high, kLeft, kWidth - gutter};
    y_ = {up.low, up.high, kBottom, kTop};
    const std::string team = plot.has_teams ? ", " + counted(threads, "thread") : "";
    svg_ = text_at(kLeft, 20, keep_ends(printable(plot.device), 70) + team,
                   R"(font-size="14" font-weight="bold")");
    draw_axes();
    svg_ += fmt::format(
        R"svg(<svg x="{0}" y="{1}" width="{2}" height="{3}" viewBox="{0} {1} {2} {3}">)svg"
        "\n",
        kLeft, kTop, x_.end - kLeft, kBottom - kTop);
    draw_roofs();
    draw_points();
    svg_ += "</svg>\n";
    label_slopes();
    label_flats();
    label_points();
    draw_legend();
  }

  [[nodiscard]] const std::string& svg() const { return svg_; }

 private:
  [[nodiscard]] double top_rate() const { return flats_.empty() ? y_.high : flats_.front()->rate; }

  void draw_axes() {
    constexpr std::string_view kGrid = R"(stroke="#ddd")";
    for (const double value : x_.decades()) {
      svg_ += line(x_.at(value), kTop, x_.at(value), kBottom, kGrid) +
              text_at(x_.at(value), kBottom + 16, tick_of(value), R"(text-anchor="middle")");
    }
    for (const double value : y_.decades()) {
      svg_ += line(kLeft, y_.at(value), x_.end, y_.at(value), kGrid) +
              text_at(kLeft - 5, y_.at(value) + 4, tick_of(value / 1e9), R"(text-anchor="end")");
    }
    svg_ +=
        fmt::format(R"(<path d="M{} {}V{}H{}" fill="none" stroke="black"/>)"
                    "\n",
                    kLeft, kTop, kBottom, x_.end) +
        text_at((kLeft + x_.end) / 2, kBottom + 35, kIntensityTitle, R"(text-anchor="middle")") +
        text_at(-(kTop + kBottom) / 2, 13, kRateTitle,
                R"svg(text-anchor="middle" transform="rotate(-90)")svg");
  }

  void draw_roofs() {
    for (const PlotRoof* slope : slopes_) {
      svg_ += line(
          kLeft, y_.at(slope->rate * x_.low), x_.at(top_rate() / slope->rate), y_.at(top_rate()),
          fmt::format(R"(stroke="{}" stroke-width="1.8")", look_of(*slope->level).colour.light));
    }
    for (const PlotRoof* flat : flats_) {
      const double start = slopes_.empty() ? kLeft : x_.at(flat->rate / slopes_.front()->rate);
      svg_ += line(start, y_.at(flat->rate), x_.end, y_.at(flat->rate),
                   R"(stroke="#222" stroke-width="1.5")");
    }
  }

  [[nodiscard]] double radius_of(const PlotPoint& point) const {
    return marker_radius(point.seconds / points_.front()->seconds, points_.size());
  }

  /// Only the longest kernels show theirs.
  [[nodiscard]] bool shows_ceiling(const PlotPoint* point) const {
    const auto longest = std::span(points_).first(std::min(points_.size(), kMostMarkedCeilings));
    return point->ceiling && std::ranges::count(longest, point) > 0;
  }

  /// How far a point and the mark of its ceiling reach to either side.
  [[nodiscard]] double reach_of(const PlotPoint* point) const {
    return radius_of(*point) + (shows_ceiling(point) ? 7 : 0);
  }

  static std::string ceiling_mark(double x, double y, double reach) {
    return line(x - reach, y, x + reach, y,
                fmt::format(R"(class="limiter" stroke="{}" stroke-width="2")", kCeilingColour));
  }

  void draw_ceiling(const PlotPoint* point, double x, double y) {
    const double level = y_.at(point->ceiling->rate);
    const double reach = reach_of(point);
    svg_ += line(x, y, x, level, fmt::format(R"(stroke="{}" stroke-width=".8")", kCeilingColour)) +
            ceiling_mark(x, level, reach);
    taken_.push_back({x - reach, level - 1, x + reach, level + 1});
  }

  void draw_points() {
    for (const PlotPoint* point : points_) {
      const double x = x_.at(point->spots[0].intensity);
      const double y = y_.at(point->rate);
      for (const Spot& spot :
           std::span(point->spots)
               .subspan(1, points_.size() <= kMostLinked ? point->spots.size() - 1 : 0)) {
        svg_ += line(x, y, x_.at(spot.intensity), y, R"(stroke="#999" stroke-dasharray="1 3")") +
                marker(spot.level, x_.at(spot.intensity), y, 2.5, false);
      }
      if (shows_ceiling(point)) {
        draw_ceiling(point, x, y);
      }
      if (point->from) {
        draw_arrow(x_.at(point->from->first), y_.at(point->from->second), x, y, radius_of(*point));
      }
    }
    for (const PlotPoint* point : points_) {
      const double x = x_.at(point->spots[0].intensity);
      const double y = y_.at(point->rate);
      const double radius = radius_of(*point);
      svg_ += marker(point->spots[0].level, x, y, radius, point->is_projected);
      taken_.push_back({x - radius, y - radius, x + radius, y + radius});
    }
  }

  void draw_arrow(double from_x, double from_y, double x, double y, double radius) {
    const double length = std::hypot(x - from_x, y - from_y) - radius - 1;
    if (length > 3) {
      svg_ += fmt::format(
          R"svg(<path class="arrow" d="M0 0H{:.1f}m-6-3 6 3-6 3" transform="translate({:.1f} {:.1f}) rotate({:.1f})" fill="none" stroke="black"/>)svg"
          "\n",
          length, from_x, from_y, std::atan2(y - from_y, x - from_x) * 180 / std::numbers::pi);
    }
  }

  /// Takes the room for a label if it is free, and inside the axes.
  bool claim(const std::vector<Box>& boxes) {
    const bool is_free = std::ranges::all_of(boxes, [&](const Box& box) {
      return box.left > kLeft && box.right < x_.end && box.top > kTop && box.bottom < kBottom &&
             std::ranges::none_of(taken_, [&](const Box& other) { return box.meets(other); });
    });
    taken_.insert(taken_.end(), boxes.begin(), is_free ? boxes.end() : boxes.begin());
    return is_free;
  }

  /// Along each line, wherever there is room. The legend names them too.
  void label_slopes() {
    const double angle = std::atan2(y_.at(10) - y_.at(1), x_.at(10) - x_.at(1));
    for (const PlotRoof* slope : slopes_) {
      const double length = kLetter * display_width(slope->label);
      const double ridge = x_.at(top_rate() / slope->rate);
      for (int step = 0; kLeft + (6.0 * step) + (length * std::cos(angle)) < ridge; ++step) {
        const double x = kLeft + (6.0 * step);
        const double y = y_.at(slope->rate * x_.low) + ((x - kLeft) * std::tan(angle));
        std::vector<Box> boxes;
        for (int letter = 0; letter <= display_width(slope->label); ++letter) {
          const double at_x = x + (kLetter * letter * std::cos(angle)) + (8 * std::sin(angle));
          const double at_y = y + (kLetter * letter * std::sin(angle)) - (8 * std::cos(angle));
          boxes.push_back({at_x - 5.5, at_y - 5.5, at_x + 5.5, at_y + 5.5});
        }
        if (claim(boxes)) {
          draw_label(0, -4, slope->label,
                     fmt::format(R"svg(transform="translate({:.1f} {:.1f}) rotate({:.1f})")svg", x,
                                 y, angle * 180 / std::numbers::pi),
                     look_of(*slope->level).colour.light);
          break;
        }
      }
    }
  }

  /// In the margin, moved apart as little as they need.
  void label_flats() {
    double free_from = kTop - kLineHeight;
    for (std::size_t i = 0; i < flats_.size(); ++i) {
      const double own = y_.at(flats_[i]->rate);
      const double y =
          std::min(std::max(own, free_from + kLineHeight),
                   kBottom - (kLineHeight * static_cast<double>(flats_.size() - 1 - i)));
      svg_ += line(x_.end, own, x_.end + 10, y, R"(stroke="#777")") +
              text_at(x_.end + 13, y + 4, flats_[i]->label);
      free_from = y;
    }
  }

  /// The longest kernels first. One with no room near it goes without.
  void label_points() {
    for (const PlotPoint* point : std::span(points_).first(std::min(points_.size(), kMostLabels))) {
      const std::string label = point_label(*point->kernel);
      const double x = x_.at(point->spots[0].intensity);
      const double y = y_.at(point->rate);
      const std::string cause =
          shows_ceiling(point) ? fmt::format(" ({})", point->ceiling->label) : "";
      const double width = kLetter * display_width(label + cause);
      const double gap = reach_of(point) + 4;
      for (int attempt = 0; attempt < 18; ++attempt) {
        const int rung = ((attempt / 2) + 1) / 2 * (attempt / 2 % 2 == 0 ? -1 : 1);
        const double left = attempt % 2 == 0 ? x + gap : x - gap - width;
        const double middle = y + (rung * kLineHeight);
        if (claim({{left, middle - 7, left + width, middle + 7}})) {
          const double near = attempt % 2 == 0 ? left : left + width;
          svg_ += rung != 0 ? line(x, y, near, middle, R"(stroke="#777" stroke-width=".6")") : "";
          draw_label(near, middle + 4, label, attempt % 2 == 0 ? "" : R"(text-anchor="end")",
                     "black", cause);
          break;
        }
      }
    }
  }

  /// On a white outline, as a text of its own since few converters know `paint-order`. The name of
  /// a cause follows in the colour of its ceiling.
  void draw_label(double x, double y, std::string_view label, std::string_view place,
                  const char* colour, const std::string& cause = "") {
    svg_ +=
        text_at(x, y, std::string(label) + cause,
                fmt::format(R"({} aria-hidden="true" fill="white" stroke="white" stroke-width="3")",
                            place)) +
        text_at(x, y, label, fmt::format(R"({} fill="{}")", place, colour),
                cause.empty()
                    ? ""
                    : fmt::format(R"(<tspan fill="{}">{}</tspan>)", kCeilingColour, cause));
  }

  void draw_legend() {
    double x = kLeft;
    for (const PlotRoof* slope : slopes_) {
      svg_ += marker(*slope->level, x + 5, kHeight - 18, 4.5, false) +
              text_at(x + 14, kHeight - 14, slope->label);
      x += 26 + (kLetter * display_width(slope->label));
    }
    if (std::ranges::any_of(points_, [&](const PlotPoint* own) { return shows_ceiling(own); })) {
      svg_ += ceiling_mark(kWidth - 144, kBottom + 31, 8) +
              text_at(kWidth - 130, kBottom + 35, "its limiter's rate");
    }
    if (!points_.empty()) {
      svg_ += text_at(kWidth - 6, 20,
                      points_.front()->is_projected ? "projected at least time" : "size shows time",
                      R"(text-anchor="end" fill="#555")");
    }
  }

  std::vector<const PlotRoof*> flats_;
  std::vector<const PlotRoof*> slopes_;
  std::vector<const PlotPoint*> points_;
  DrawnAxis x_;
  DrawnAxis y_;
  std::vector<Box> taken_;
  std::string svg_;
};

/// Sentences across the picture, from `height` down, which then is their lower edge.
std::string caption(const std::vector<std::string>& sentences, std::string_view style,
                    double& height) {
  constexpr auto kColumns = static_cast<int>((kWidth - kLeft) / kLetter);
  std::string svg;
  for (const std::string& sentence : sentences) {
    // The title keeps the sentence in one piece, for a search or a screen reader.
    svg += fmt::format("<g><title>{}</title>\n", xml_text(sentence));
    for (const std::string& text : split(wrap(printable(sentence), kColumns), "\n")) {
      height += kLineHeight;
      svg += text_at(kLeft, height - 4, text, style);
    }
    svg += "</g>\n";
  }
  return svg;
}

}  // namespace

std::string to_svg(const Plot& plot) {
  double height = 0;
  std::string panels =
      caption(partial_lines(plot.caveats), R"(fill="#b00020" font-weight="bold")", height);
  for (const Plot* own : devices_of(plot)) {
    std::set<int> teams;
    std::ranges::transform(own->roofs, std::inserter(teams, teams.end()), &PlotRoof::threads);
    std::ranges::transform(own->points, std::inserter(teams, teams.end()), &PlotPoint::threads);
    for (const int threads : teams.empty() && own == &plot ? std::set{1} : teams) {
      panels += fmt::format("<g transform=\"translate(0 {})\">\n{}</g>\n", height,
                            Panel(*own, threads).svg());
      height += kHeight;
      panels += caption(above_line_notes(*own, threads), "", height);
    }
  }
  panels += caption(plot.origins, R"(fill="#555")", height);
  panels += caption(warning_lines(plot.caveats), R"(fill="#555")", height);
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12">
<title>Roofline of {2}</title>
<rect width="{0}" height="{1}" fill="white"/>
{3}</svg>
)",
      kWidth, height, xml_text(plot.device), panels);
}

}  // namespace roofline
