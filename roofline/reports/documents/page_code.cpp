// Words a kernel's source with its time by line, and its hot loop, for the page.
#include "roofline/reports/documents/page_code.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "roofline/reports/placement_cells.hpp"
#include "roofline/text/display.hpp"
#include "roofline/text/escapes.hpp"

namespace roofline {
namespace {

std::string code_cell(std::string text) {
  for (std::size_t tab = 0; (tab = text.find('\t', tab)) != std::string::npos;) {
    text.replace(tab, 1, "    ");
  }
  return printable(text);
}

std::string code_share_cell(double share) {
  return share <= 0 ? "" : share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

/// The standard error of a share is largest at one half.
std::string sampling_note(double samples) {
  return fmt::format("From {:.0f} samples, so a share has a standard error of up to {:.0f}%.",
                     samples, std::ceil(50 / std::sqrt(samples)));
}

/// The panel is narrow, and a loop may be indented far.
void remove_common_indent(std::map<std::int64_t, SourceLine>& lines) {
  std::size_t indent = std::string::npos;
  for (const auto& [number, own] : lines) {
    indent = std::min(indent, own.text.safe.find_first_not_of(' '));
  }
  for (auto& [number, own] : lines) {
    own.text.safe.erase(0, indent);
  }
}

PageData source_view(const Kernel& kernel) {
  const bool is_sampled = kernel.by_line.samples >= kLeastCodeSamples;
  std::map<std::int64_t, SourceLine> lines;
  for (std::int64_t number = kernel.line; const std::string& text : kernel.source) {
    lines[number++].text.safe = code_cell(text);
  }
  double listed = 0;
  for (const SourceLine& own : kernel.by_line.lines) {
    if (is_sampled) {
      lines.try_emplace(own.line, SourceLine{.text = {code_cell(own.text.shown())}})
          .first->second.share = own.share;
      listed += own.share;
    }
  }
  remove_common_indent(lines);
  PageData rows = PageData::array();
  for (std::int64_t last = 0; const auto& [number, own] : lines) {
    if (std::exchange(last, number) + 1 < number && !rows.empty()) {
      rows.push_back({0, "", "⋮", ""});
    }
    rows.push_back({own.share, code_share_cell(own.share), std::to_string(number), own.text.safe});
  }
  if (listed == 0) {
    return {{"title", "Source"}, {"rows", std::move(rows)}};
  }
  constexpr double kNearlyAll = 0.99;
  std::string note =
      sampling_note(kernel.by_line.samples) +
      " A line includes what it calls. Samples skid, so some may belong to a neighbouring line.";
  if (listed < kNearlyAll) {
    note +=
        fmt::format(" Other lines, and code that has none, take {}.", code_share_cell(1 - listed));
  }
  if (std::ranges::any_of(lines, [](const auto& own) {
        return own.second.share > 0 && own.second.text.safe.empty();
      })) {
    note += " Text outside a loop is only saved with --save-text.";
  }
  return {{"title", "Source, with time by line"}, {"rows", std::move(rows)}, {"note", note}};
}

PageData loop_view(const HotLoop& loop) {
  const bool is_ptx = loop.language == CodeLanguage::ptx;
  const bool has_shares = !is_ptx && loop.samples >= kLeastCodeSamples;
  PageData rows = PageData::array();
  for (const ListedInstruction& own : loop.instructions) {
    const double share = has_shares ? own.share : 0;
    rows.push_back({share, code_share_cell(share), own.line > 0 ? std::to_string(own.line) : "",
                    printable(own.label), code_cell(own.text.shown())});
  }
  std::string note = counted(
      std::ssize(loop.instructions) + static_cast<std::ptrdiff_t>(loop.left_out), "instruction");
  if ((is_ptx || has_shares) && loop.share > 0) {
    note += fmt::format(" with {} of the {}", code_share_cell(loop.share),
                        is_ptx ? "instructions that the threads ran" : "kernel's time");
  }
  note +=
      loop.left_out > 0 ? fmt::format(". The busiest {} in a row are listed.", rows.size()) : ".";
  if (is_ptx) {
    note += " The GPU runs what ptxas makes of this.";
  } else if (has_shares) {
    note +=
        fmt::format(" {} Samples skid by an instruction or a few.", sampling_note(loop.samples));
  } else if (loop.samples > 0) {
    note += fmt::format(
        " {:.0f} samples are too few for time by line or instruction; a longer run gives more.",
        loop.samples);
  }
  return {{"title", fmt::format("{}, as {}", loop.is_loop ? "Hot loop" : "Code outside loops",
                                is_ptx ? "PTX" : "assembly")},
          {"note", note},
          {"rows", std::move(rows)}};
}

}  // namespace

void put_code_views(const Kernel& kernel, PageData& data) {
  if (!kernel.source.empty() || !kernel.by_line.lines.empty()) {
    data["source"] = source_view(kernel);
  }
  if (kernel.work.hot_loop) {
    data["loop"] = loop_view(*kernel.work.hot_loop);
  }
}

}  // namespace roofline
