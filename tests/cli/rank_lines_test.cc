#include "cli/formats/rank_lines.h"

#include <gtest/gtest.h>

namespace muster::cli {
namespace {

TEST(RankLines, ALineWaitsForItsEndWhileOthersPass) {
  RankLines lines;
  EXPECT_EQ(lines.Add(0, 1, "a\n\nhal"), "rank 0: a\nrank 0: \n");
  EXPECT_EQ(lines.Add(1, 1, "b\nunended"), "rank 1: b\n");
  EXPECT_EQ(lines.Add(0, 1, "ves\n"), "rank 0: halves\n");
  EXPECT_EQ(lines.Finish(), "rank 1: unended\n");
}

TEST(RankLines, ANewAttemptOrGreatLengthEndsALine) {
  RankLines lines;
  EXPECT_EQ(lines.Add(0, 1, "cut"), "");
  EXPECT_EQ(lines.Add(0, 2, "anew\n"), "rank 0: cut\nrank 0: anew\n");
  const std::string endless(100'000, 'x');
  EXPECT_EQ(lines.Add(0, 2, endless), "rank 0: " + endless + "\n");
}

}  // namespace
}  // namespace muster::cli
