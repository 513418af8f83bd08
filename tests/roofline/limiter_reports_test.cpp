// What each format says of a kernel's limiter, and what a brief report leaves out.
#include "roofline/reports/documents/documents.hpp"
#include "roofline/reports/limiter_text.hpp"
#include "roofline/reports/terminal/chart.hpp"
#include "roofline/reports/terminal/terminal_report.hpp"
#include "roofline/text/parse.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::EndsWith;

/// Its arithmetic needs 0.1 s, its loads 0.2 s, and its DRAM traffic 0.55 s.
Kernel held_by(std::map<Cause, double> causes, double seconds = 10) {
  Kernel kernel =
      kernel_of({{kFma64, 4e9}}, {{Level::l1, {40e9, 0}}, {Level::dram, {11e9, 0}}}, seconds);
  kernel.causes.seconds = std::move(causes);
  return kernel;
}

std::string sentence_on(const Kernel& kernel) {
  return limiter_sentence(kernel, place(kernel, FakeTarget().machine()));
}

TEST(LimiterText, NamesTheCauseAndTheRoof) {
  EXPECT_EQ(sentence_on(held_by({{Cause::chain, 9.6}})),
            "limited by a dependency chain (96% of its time); 5.5% of the DRAM roof");
}

TEST(LimiterText, AStreamIsAtTheLimitOfItsPattern) {
  Kernel stream = held_by({{Cause::dram, 0.98}}, 1);
  stream.causes.pattern = MissPattern::sequential;
  EXPECT_EQ(sentence_on(stream), "at the limit of this access pattern, 55% of the best DRAM rate");
  stream.causes.seconds[Cause::dram] = 0.7;
  EXPECT_EQ(sentence_on(stream),
            "limited by DRAM bandwidth (70% of its time); 55% of the DRAM roof");
}

TEST(LimiterText, WithoutALimiterItNamesTheLargestCausesThatAreNotDisproved) {
  EXPECT_EQ(sentence_on(held_by({{Cause::math, 14}, {Cause::issue, 4}, {Cause::branches, 3}})),
            "no cause reaches 60% of its time; the largest are instruction issue (40%), missed "
            "branches (30%) and DRAM bandwidth (6%); the probe of math-library calls is no match, "
            "with 140%");
}

TEST(LimiterReport, TheCoverageSaysIfMuchOfTheRunWasWaiting) {
  Result result = result_of({held_by({{Cause::issue, 4}})});
  const auto text_with = [&](double run_seconds, double waiting_seconds) {
    result.program.seconds = run_seconds;
    result.program.waiting_seconds = waiting_seconds;
    return report_result(result, {.columns = 200});
  };
  EXPECT_THAT(
      text_with(40, 60),
      HasSubstr("0%. That time is 10.0 s: the threads also spent 60.0 s together at barriers"));
  // A thread that only joins the others waits for as long as they work.
  EXPECT_THAT(text_with(10, 10), HasSubstr("explains 0%.\n"));
  EXPECT_THAT(text_with(40, 0), HasSubstr("explains 0%.\n"));
}

TEST(LimiterReport, ARowHasItsShareAndItsLimiterAndIsNotFarBelow) {
  const std::string text = report_result(
      result_of({held_by({{Cause::chain, 28.8}}, 30), held_by({{Cause::issue, 4}})}), {});
  EXPECT_THAT(text,
              HasSubstr("Coverage: 100% of the time has a bound, and a limiter explains 75%."));
  EXPECT_THAT(text, ContainsRegex("A +k +75% +30.0 s [^\n]*[0-9M] +DRAM +1.8% +chain 96%\n"));
  EXPECT_THAT(text,
              ContainsRegex("B +k +25% +10.0 s [^\n]*far below DRAM +5.5% +\\(issue 40%\\)\n"));
  EXPECT_THAT(text, HasSubstr("\nA: limited by a dependency chain (96% of its time); 1.8%"));
  EXPECT_THAT(text, HasSubstr("\nB: no cause reaches 60% of its time"));
}

TEST(LimiterReport, ANarrowTerminalKeepsTheShareAndTheLimiter) {
  Kernel kernel = held_by({{Cause::branches, 9.6}});
  kernel.name = "CalcHourglassControlForElems";
  kernel.file = "lulesh.cc";
  kernel.line = 1009;
  for (const int columns : {100, 80, 60}) {
    const std::string text = report_result(result_of({kernel}), {.columns = columns});
    EXPECT_THAT(
        text,
        ContainsRegex(
            "A CalcHourgl[a-zA-Z]*\\.\\.[a-z]+:1009 +100% +10.0 s [^\n]*5.5% +branches 96%\n"));
    for (const std::string& line : split(text, "\n")) {
      EXPECT_LE(display_width(line), columns) << line;
    }
  }
}

TEST(LimiterReport, InBriefItHasOnlyTheCaveatsOfLargeKernels) {
  Kernel large = held_by({{Cause::chain, 9}, {Cause::issue, 3}, {Cause::math, 15}});
  large.work.counted_share = 1;
  large.cut_short = true;
  Kernel small = held_by({}, 0.1);
  const Result result = result_of({large, small});
  const std::string brief = report_result(result, {.columns = 200});
  const std::string full = report_result(result, {.columns = 200}, Detail::full);
  EXPECT_THAT(brief,
              AllOf(HasSubstr("A: the program ended here"), HasSubstr("--verbose has more")));
  EXPECT_THAT(full, AllOf(HasSubstr("A: the program ended here"), Not(HasSubstr("--verbose"))));
  for (const char* note :
       {"A: estimated from its machine code", "B: above the roof",
        "A: after its limiter come instruction issue", "A: the run disproves math-library calls"}) {
    EXPECT_THAT(brief, Not(HasSubstr(note)));
    EXPECT_THAT(full, HasSubstr(note));
    EXPECT_THAT(to_markdown(result), HasSubstr(note));
  }
}

TEST(LimiterReport, AProjectionHasNone) {
  Result result = result_of({held_by({{Cause::chain, 9.6}})});
  result.roofs = Roofs::foreign;
  place_all(result);
  EXPECT_THAT(report_result(result, {}, Detail::full), Not(HasSubstr("limiter")));
  EXPECT_THAT(csv_lines(result).back(), EndsWith(",,,\r\n"));
}

TEST(LimiterDocuments, CsvHasItAndMarkdownHasItsSentence) {
  const Result result = result_of({held_by({{Cause::chain, 7.5}})});
  EXPECT_THAT(
      csv_lines(result),
      ::testing::ElementsAre(
          EndsWith(",warnings,limiter,limiter_seconds,limiter_share,link_bytes,link_origin\r\n"),
          EndsWith(",\"chain\",7.5,0.75,,\r\n")));
  EXPECT_THAT(to_markdown(result),
              AllOf(HasSubstr("| chain 75% |"), HasSubstr("A: limited by a dependency chain")));
}

TEST(LimiterChart, TheCeilingIsTheOperationsOverTheLimitersSeconds) {
  const Result result = result_of({held_by({{Cause::chain, 8}}), held_by({{Cause::chain, 1}}, 5)});
  const Plot plot = plot_of(result);
  ASSERT_EQ(plot.points.size(), 2);
  EXPECT_THAT(plot.points[0].ceiling, ::testing::Optional(::testing::FieldsAre(0.5e9, "chain")));
  EXPECT_FALSE(plot.points[1].ceiling);
  EXPECT_THAT(to_svg(plot), AllOf(HasSubstr(" (chain)</tspan>"), HasSubstr("class=\"limiter\"")));
}

TEST(LimiterChart, InATerminalItStandsAtItsRateOverItsPoint) {
  const std::vector<ChartPoint> points = {
      {.mark = 'X', .intensity = 10, .ops_per_second = 6e9, .ceiling = {{10.01e9, "chain"}}},
      {.mark = 'Y', .intensity = 1, .ops_per_second = 1e9, .ceiling = {{1e9, "issue"}}}};
  const std::vector<std::string> lines =
      split(draw_chart(FakeTarget().machine(), 1, points, {}), "\n");
  const auto line_with = [&](const char* text) {
    return *std::ranges::find_if(
        lines, [&](const std::string& line) { return line.find(text) != std::string::npos; });
  };
  ASSERT_THAT(lines, AllOf(Contains(HasSubstr("=chain=")), Contains(HasSubstr("Y=issue"))));
  EXPECT_THAT(line_with("=chain="), ::testing::StartsWith("    10+"));
  EXPECT_EQ(line_with("=chain=").find("=chain=") + 3, line_with("X").find('X'));
}

}  // namespace
}  // namespace roofline::testing
