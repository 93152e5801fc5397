// Blind and seeded, so that it is quick and always the same. `make fuzz` searches further.
#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include "fuzz/targets.h"
#include "support/dice.h"

namespace muster::fuzz {
namespace {

constexpr int kInputs = 3000;

std::string Mutate(std::string text, const std::string& other, Dice& dice) {
  const std::size_t at = dice.Below(text.size() + 1);
  const std::size_t length = dice.Between(1, 40);
  switch (dice.Below(5)) {
    case 0: return text.erase(at, dice.Between(1, 8));
    case 1: return text.replace(at, 1, 1, static_cast<char>(dice.Below(256)));
    case 2: return text.replace(at, 1, 1, static_cast<char>(dice.Between('0', '9')));
    case 3: return text.insert(at, other.substr(dice.Below(other.size()), length));
    default:
      return text.insert(at, dice.OneOf({"-", "e99", ".", "9223372036854775807", "4294967296",
                                         "\r\n", "\xef\xbb\xbf", "*t", "[", "\"", ":", "%"}));
  }
}

class Mutation : public testing::TestWithParam<std::size_t> {};

TEST_P(Mutation, WhatIsAcceptedHoldsUp) {
  const Target& target = Targets()[GetParam()];
  for (const std::string& seed : target.seeds) ASSERT_EQ(target.check(seed), true) << seed;
  Dice dice(GetParam());
  int accepted = 0;
  for (int i = 0; i < kInputs; ++i) {
    std::string input = dice.Pick(target.seeds);
    for (std::uint32_t edits = dice.Between(1, 3); edits > 0; --edits)
      input = Mutate(std::move(input), dice.Pick(target.seeds), dice);
    const Result<bool> verdict = target.check(input);
    ASSERT_TRUE(verdict) << verdict.error().message << ": " << absl::CEscape(input);
    accepted += *verdict ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kInputs);
}

INSTANTIATE_TEST_SUITE_P(Parsers, Mutation, testing::Range<std::size_t>(0, Targets().size()),
                         [](const auto& each) { return Targets()[each.param].name; });

}  // namespace
}  // namespace muster::fuzz
