#include "base/units.h"

#include <limits>
#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/limits.h"

namespace muster {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::int64_t kMi = kMiB;
constexpr std::int64_t kGi = kGiB;

template <typename T>
std::string Refusal(const Result<T>& result) {
  if (result) return "accepted";
  EXPECT_EQ(result.error().code, Code::kInvalid);
  return result.error().message;
}

TEST(ParseDuration, ReadsUnitsFractionsAndSums) {
  EXPECT_EQ(ParseDuration("0").value(), 0s);
  EXPECT_EQ(ParseDuration("500ms").value(), 500ms);
  EXPECT_EQ(ParseDuration("90s").value(), 90s);
  EXPECT_EQ(ParseDuration("1h30m").value(), 90min);
  EXPECT_EQ(ParseDuration("1.5h").value(), 90min);
  EXPECT_EQ(ParseDuration("7d").value(), 168h);
  EXPECT_EQ(ParseDuration("0.0000001s").value(), 1us);
  EXPECT_EQ(ParseDuration("3650d").value(), kMaxDuration);
}

TEST(ParseGpuMillis, TakesAPartOfOneCardOrWholeOnes) {
  EXPECT_EQ(ParseGpuMillis("0").value(), 0);
  EXPECT_EQ(ParseGpuMillis("0.25").value(), 250);
  EXPECT_EQ(ParseGpuMillis("8").value(), 8000);
  EXPECT_THAT(Refusal(ParseGpuMillis("1.5")), HasSubstr("ask for 1 or 2"));
  EXPECT_THAT(Refusal(ParseGpuMillis("-1")), HasSubstr("a number of GPUs"));
}

TEST(ParseDuration, NamesTheCauseAndTheCure) {
  EXPECT_THAT(Refusal(ParseDuration("10")), AllOf(HasSubstr("needs a unit"), HasSubstr("90s")));
  EXPECT_THAT(Refusal(ParseDuration("1h30")), HasSubstr("needs a unit"));
  EXPECT_THAT(Refusal(ParseDuration("")), HasSubstr("lacks a number"));
  EXPECT_THAT(Refusal(ParseDuration("-5s")), HasSubstr("negative"));
  EXPECT_THAT(Refusal(ParseDuration("5 min")), HasSubstr("unknown unit"));
  EXPECT_THAT(Refusal(ParseDuration("3650d1us")), HasSubstr("above 3650d"));
  EXPECT_THAT(Refusal(ParseDuration("999999999999999999d")), HasSubstr("above 3650d"));
}

TEST(ParseCpuMillis, RoundsUpToAThousandth) {
  EXPECT_EQ(ParseCpuMillis("2").value(), 2000);
  EXPECT_EQ(ParseCpuMillis(".5").value(), 500);
  EXPECT_EQ(ParseCpuMillis("500m").value(), 500);
  EXPECT_EQ(ParseCpuMillis("1.0001").value(), 1001);
  EXPECT_EQ(ParseCpuMillis("1e-999").value(), 1);
  EXPECT_THAT(Refusal(ParseCpuMillis("2cores")), HasSubstr("unknown unit \"cores\""));
}

TEST(ParseBytes, TellsDecimalFromBinary) {
  for (const char* text : {"4G", "4GB", "4e9", "4000M", "4000000k", "4000000KB", "4000000000B"}) {
    EXPECT_EQ(ParseBytes(text).value(), 4'000'000'000) << text;
  }
  for (const char* text : {"4Gi", "4GiB", "4g", "4gb", "4096Mi"}) {
    EXPECT_EQ(ParseBytes(text).value(), 4 * kGi) << text;
  }
  EXPECT_EQ(ParseBytes("0.1Ki").value(), 103);
}

TEST(ParseBytes, NeverMeansAFractionOfAByte) {
  EXPECT_EQ(ParseBytes("512m").value(), 512 * kMi);
  EXPECT_THAT(Refusal(ParseBytes("512mB")), HasSubstr("unknown unit"));
  EXPECT_THAT(Refusal(ParseBytes("512u")), HasSubstr("unknown unit"));
}

TEST(ParseBytes, RefusesWhatIsOutOfRange) {
  EXPECT_EQ(ParseBytes("1Pi").value(), kMaxQuantity);
  for (const char* text : {"1125899906842625", "16Ei", "999999999999999999Ei", "1e999"}) {
    EXPECT_THAT(Refusal(ParseBytes(text)), HasSubstr("too large")) << text;
  }
  EXPECT_THAT(Refusal(ParseBytes("18446744073709551617")), HasSubstr("too many digits"));
  EXPECT_THAT(Refusal(ParseBytes("-1G")), HasSubstr("negative"));
}

TEST(ParseCount, MustBeWhole) {
  EXPECT_EQ(ParseCount("0").value(), 0);
  EXPECT_EQ(ParseCount("10M").value(), 10'000'000);
  EXPECT_EQ(ParseCount("1.5k").value(), 1500);
  EXPECT_THAT(Refusal(ParseCount("1.5")), HasSubstr("not a whole number"));
  EXPECT_THAT(Refusal(ParseCount("10m")), HasSubstr("not a whole number"));
}

TEST(FormatDuration, RoundsAndCarries) {
  EXPECT_EQ(FormatDuration(0s), "0s");
  EXPECT_EQ(FormatDuration(40us), "40us");
  EXPECT_EQ(FormatDuration(250ms), "250ms");
  EXPECT_EQ(FormatDuration(999'900us), "1s");
  EXPECT_EQ(FormatDuration(1500ms), "1.5s");
  EXPECT_EQ(FormatDuration(59'990ms), "1m");
  EXPECT_EQ(FormatDuration(125s), "2m5s");
  EXPECT_EQ(FormatDuration(1h - 100ms), "1h");
  EXPECT_EQ(FormatDuration(200min + 10s), "3h20m");
  EXPECT_EQ(FormatDuration(51h), "2d3h");
  EXPECT_EQ(FormatDuration(-90s), "-1m30s");
}

TEST(FormatQuantities, PreferWholeUnits) {
  EXPECT_EQ(FormatCpu(0), "0");
  EXPECT_EQ(FormatCpu(10'000), "10");
  EXPECT_EQ(FormatCpu(-500), "-0.5");
  EXPECT_EQ(FormatBytes(0), "0");
  EXPECT_EQ(FormatBytes(64'000'000), "64M");
  EXPECT_EQ(FormatBytes(512 * kMi), "512Mi");
  EXPECT_EQ(FormatBytes(1'363'148 * std::int64_t{1024}), "1.3Gi");
  EXPECT_EQ(FormatBytes(std::numeric_limits<std::int64_t>::min()), "-8192Pi");
}

TEST(Units, WhatIsPrintedReadsBackAsNearlyTheSame) {
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    std::mt19937_64 random(seed);
    const int shift = 16 + static_cast<int>(seed % 48);
    const auto value = static_cast<std::int64_t>(random() >> shift);
    ASSERT_EQ(ParseCpuMillis(FormatCpu(value)).value(), value);
    ASSERT_LE(std::abs(ParseBytes(FormatBytes(value)).value() - value), value / 19) << value;
    const Duration read_back = ParseDuration(FormatDuration(Duration(value))).value();
    ASSERT_LE(std::abs(read_back.count() - value), value / 3) << value;
  }
}

}  // namespace
}  // namespace muster
