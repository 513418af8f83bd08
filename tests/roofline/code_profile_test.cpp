// What a result keeps of a kernel's code, and its mean over ranks, against closed forms.
#include "roofline/model/code_profile.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "roofline/placement/ranks.hpp"
#include "tests/support/fake_target.hpp"
#include "tests/support/invented.hpp"

namespace roofline::testing {
namespace {

using ::testing::_;
using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::FieldsAre;

Kernel sampled_rank(double seconds, double first_share, std::int64_t stride_bytes) {
  Kernel kernel = kernel_of({{kFma32, 1e9}}, {}, seconds);
  kernel.time.thread_seconds = seconds;
  kernel.trips = 100 * seconds;
  kernel.by_line = {100, {{5, first_share}, {6, 1 - first_share}}};
  kernel.strides = {{stride_bytes, 8, false, 1}};
  kernel.work.hot_loop = std::make_shared<HotLoop>(HotLoop{
      .share = 1,
      .samples = 100,
      .instructions = {{"0x0", {"a"}, 5, first_share}, {"0x4", {"b"}, 6, 1 - first_share}}});
  return kernel;
}

TEST(CodeProfile, AJobHasTheMeanOfItsSampledRanksByTheirTime) {
  const Kernel brief = sampled_rank(1, 1, 8);
  const Kernel lengthy = sampled_rank(3, 0.5, 64);
  const Kernel unsampled = kernel_of({{kFma32, 1e9}}, {}, 1e-3);
  const std::vector<RankPart> parts = {
      {&unsampled, 0, "node"}, {&brief, 1, "node"}, {&lengthy, 2, "node"}};
  const Kernel sum = sum_of(parts, 3, FakeTarget().device()).kernel;

  // 100 samples each, with the weights 1/4 and 3/4.
  EXPECT_EQ(sum.by_line.samples, 100 * 16 / (1 + 9));
  EXPECT_THAT(sum.by_line.lines,
              ElementsAre(FieldsAre(5, DoubleEq(0.625), _), FieldsAre(6, DoubleEq(0.375), _)));
  EXPECT_EQ(sum.work.hot_loop->samples, sum.by_line.samples);
  EXPECT_THAT(sum.work.hot_loop->instructions,
              ElementsAre(FieldsAre("0x0", _, 5, DoubleEq(0.625)),
                          FieldsAre("0x4", _, 6, DoubleEq(0.375))));
  EXPECT_THAT(sum.strides,
              ElementsAre(FieldsAre(64, 8, false, 0.75), FieldsAre(8, 8, false, 0.25)));
  // Equal work in loops of 100 and of 300 passes.
  EXPECT_DOUBLE_EQ(sum.trips.value(), 150);

  Result job = result_of({sum});
  job.ranks = {{.number = 0, .kernels = {unsampled}}};
  const Result rank = result_of_rank(job, 0);
  EXPECT_THAT(rank.kernels[0].kernel.work.hot_loop->instructions,
              ElementsAre(FieldsAre("0x0", _, 5, 0), FieldsAre("0x4", _, 6, 0)));
}

TEST(CodeProfile, NoStretchOfALongLoopHasMoreTimeThanTheListedOne) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    std::vector<double> shares(1 + (random() % 600));
    std::ranges::generate(shares, [&] { return random() % 8 == 0 ? random() % 100 : 0; });
    const auto [start, end] = stretch_to_list(shares);
    const std::size_t length = end - start;
    ASSERT_EQ(length, std::min<std::size_t>(200, shares.size()));
    const auto sum_from = [&](std::size_t first) {
      const auto stretch = std::span(shares).subspan(first, length);
      return std::reduce(stretch.begin(), stretch.end());
    };
    for (std::size_t other = 0; other + length <= shares.size(); ++other) {
      ASSERT_LE(sum_from(other), sum_from(start));
    }
  }
}

TEST(CodeProfile, EveryRunOfLettersCountsAsTextAndStepsAndMasksDoNot) {
  constexpr std::string_view kLetters = "abcxyzABCXYZ0189+/=_-";
  std::mt19937 random(2);
  for (int trial = 0; trial < 2000; ++trial) {
    const int length = 1 + (trial % 8);
    std::int64_t word = 0;
    for (int i = 0; i < length; ++i) {
      word = (word * 256) + kLetters[random() % kLetters.size()];
    }
    // A comparison may subtract them.
    ASSERT_TRUE(may_be_text(word, /*moves_pointer=*/length > 3)) << word;
    ASSERT_TRUE(may_be_text(-word, /*moves_pointer=*/false)) << word;
  }
  for (const std::int64_t plain : {0, 1, -8, 31, 255, 4096, -64}) {
    EXPECT_FALSE(may_be_text(plain, /*moves_pointer=*/false)) << plain;
  }
  EXPECT_FALSE(may_be_text(4160, /*moves_pointer=*/true));
}

}  // namespace
}  // namespace roofline::testing
