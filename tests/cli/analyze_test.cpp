// `roofline analyze` as a user runs it.
#include <csignal>

#include "roofline/files/files.hpp"
#include "roofline/formats/json.hpp"
#include "tests/support/harness.hpp"

namespace roofline::testing {
namespace {

TEST(AnalyzeCommand, TheTourGivesATableAChartAndAResult) {
  const Sandbox sandbox;
  const std::string earlier = read_file(source_path("tests/roofline/version1/result.json"));
  sandbox.write("roofline.json", earlier);
  const Output output =
      sandbox.roofline({"analyze", source_path("examples/tour.c"), "--preset", "quick"});
  ASSERT_EQ(output.status, 0) << output.err;
  for (const char* text : {"triad:", "stencil:", "naive_product:", "blocked_product:",
                           "dependent_sum:", "of roof", "op/byte, on 1 thread"}) {
    EXPECT_THAT(output.out, HasSubstr(text));
  }
  EXPECT_EQ(output.out.find("tour: checksums"), output.out.rfind("tour: checksums"));
  EXPECT_EQ(read_file(sandbox.path("roofline.json.old")), earlier);

  const Json result = Json::parse(read_file(sandbox.path("roofline.json")));
  EXPECT_EQ(result["format"], "roofline-result");
  EXPECT_EQ(result["machine"]["format"], "roofline-machine");
  std::map<std::string, Json> loops;
  for (const Json& kernel : result["kernels"]) {
    if (kernel["kind"] == "loop") {
      loops[kernel["name"]] = kernel;
    }
  }
  EXPECT_EQ(loops.at("triad")["ops"]["fp64"], 8e7);
  EXPECT_EQ(loops.at("triad")["bytes"]["l1"], 9.6e8);
  EXPECT_EQ(loops.at("naive_product")["ops"]["fp64"], 2.0 * 240 * 240 * 240);
  EXPECT_EQ(loops.at("blocked_product")["ops"]["fp64"], 20.0 * 240 * 240 * 240);
  EXPECT_EQ(loops.at("stencil")["ops"]["fp32"], 5.0 * 128 * 128 * 2500);
}

TEST(AnalyzeCommand, ACompileErrorShowsTheCompilersMessageOnce) {
  const Sandbox sandbox;
  sandbox.write("bad.c", "int main(void) { return missing; }");
  const Output output = sandbox.roofline({"analyze", "bad.c"});
  EXPECT_EQ(output.status, 1);
  EXPECT_THAT(output.err, HasSubstr("bad.c:1:25: error: use of undeclared identifier"));
  EXPECT_EQ(output.err.find("undeclared"), output.err.rfind("undeclared"));
  EXPECT_FALSE(std::filesystem::exists(sandbox.path("roofline.json")));
}

TEST(AnalyzeCommand, NoArithmeticIsAPlainStatement) {
  const Sandbox sandbox;
  sandbox.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }");
  const Output output = sandbox.roofline({"analyze", "hello.c", "--traffic", "off"});
  EXPECT_EQ(output.status, 0);
  EXPECT_THAT(output.out, HasSubstr("No arithmetic was counted"));
  EXPECT_THAT(output.out, Not(::testing::ContainsRegex("nan|NaN|inf")));
}

TEST(AnalyzeCommand, JsonOwnsStandardOutputAndOddNamesStayText) {
  const Sandbox sandbox;
  const std::string name = "-é $(x);\x1b[31m.c";
  sandbox.write(name, "#include <stdio.h>\nint main(int n, char** v) { puts(v[1]); return FAIL; }");
  const Output output =
      sandbox.roofline({"analyze", "./" + name, "--format", "json", "--traffic", "off", "--args",
                        "'$HOME and more'", "-o", "out.json", "--", "-DFAIL=7"});
  EXPECT_EQ(output.status, 7);
  EXPECT_THAT(output.err, HasSubstr("$HOME and more\n"));
  Json printed = Json::parse(output.out);
  EXPECT_EQ(printed["kernels"].at(0)["file"], name);
  EXPECT_EQ(printed["error"]["exit_status"], 7);
  printed.erase("error");
  EXPECT_EQ(Json::parse(read_file(sandbox.path("out.json"))), printed);
  EXPECT_FALSE(std::filesystem::exists(sandbox.path("roofline.json")));
}

TEST(AnalyzeCommand, AnInterruptSavesAPartialResult) {
  const Sandbox sandbox;
  sandbox.write("a.c", R"(#include <signal.h>
    #include <unistd.h>
    volatile double x;
    int main(void) { for (int i = 0; i < 1000; ++i) x += 1; kill(getppid(), SIGTERM); pause(); })");
  const Output output = sandbox.roofline({"analyze", "a.c", "--preset", "quick"});
  EXPECT_EQ(output.status, 128 + SIGTERM);
  EXPECT_THAT(output.out, HasSubstr("Partial result: the program was interrupted"));
  const Json result = Json::parse(read_file(sandbox.path("roofline.json")));
  EXPECT_EQ(result["partial"], true);
  EXPECT_THAT(result["kernels"].dump(), HasSubstr(R"("ops":{"fp64":1000.0})"));
}

TEST(AnalyzeCommand, BadRequestsAreRefusedBeforeTheProgramRuns) {
  const Sandbox sandbox;
  sandbox.write("a.c", "#include <stdio.h>\nint main(void) { puts(\"ran\"); }");
  sandbox.write("notes.txt", "");
  const std::vector<std::tuple<std::vector<std::string>, int, std::string>> cases = {
      {{"analyze"}, 2, "sources"},
      {{"analyze", "gone.c"}, 1, "cannot read gone.c: No such file"},
      {{"analyze", "notes.txt"}, 2, "not a C or C++ source"},
      {{"analyze", "a.c", "-O2"}, 2, "compiler flags go after --"},
      {{"analyze", "a.c", "--traffic", "maybe"}, 2, "exact"},
      {{"analyze", "a.c", "-o", "a.c"}, 2, "end it in .csv or .html or .json or .md or .svg"},
      {{"analyze", "a.c", "-o", "gone/a.json"}, 1, "cannot write gone/a.json"},
      {{"analyze", "a.c", "--machine", "gone"}, 2, "no machine file 'gone'"},
      {{"analyze", "a.c", "--", "-fsyntax-only"}, 1, "made no program"}};
  for (const auto& [words, status, message] : cases) {
    const Output output = sandbox.roofline(words);
    EXPECT_EQ(output.status, status) << words.back();
    EXPECT_THAT(output.err, HasSubstr(message));
    EXPECT_EQ(output.out, "");
  }
}

}  // namespace
}  // namespace roofline::testing
