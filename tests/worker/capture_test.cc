#include "worker/capture.h"

#include <gtest/gtest.h>

#include "support/dice.h"
#include "support/scratch.h"
#include "worker/launch.h"

namespace muster::worker {
namespace {

void ReadOn(const Capture& capture, std::string& text) {
  while (text.size() < capture.size()) text += capture.Read(text.size(), 5000).value();
}

TEST(Capture, KeepsAllUpToItsCapAndPastThatBothEndsWithAMark) {
  const Scratch scratch;
  Dice dice(1);
  for (const std::size_t cap : {1024, 300'000}) {
    for (const std::size_t size : {std::size_t{1}, cap / 2, cap - 1, cap, cap + 1, 7 * cap}) {
      std::string printed(size, '\0');
      for (char& byte : printed) byte = static_cast<char>(dice.Next());
      Capture capture(cap, scratch.path());
      std::string read;
      for (std::string_view rest = printed; !rest.empty();) {
        const std::string_view piece = rest.substr(0, dice.Between(1, 70'000));
        ASSERT_TRUE(capture.Append(piece));
        rest.remove_prefix(piece.size());
        ReadOn(capture, read);
      }
      capture.Close();
      ReadOn(capture, read);
      const std::string expected =
          size <= cap ? printed
                      : printed.substr(0, cap / 2) +
                            fmt::format("\n[muster: {} bytes cut here]\n", size - cap) +
                            printed.substr(size - cap / 2);
      EXPECT_TRUE(read == expected) << size << " bytes with a cap of " << cap;
    }
  }
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(Capture, WithNoDiskItStillKeepsTheEnd) {
  Capture capture(4 << 20, "/no/such/directory");
  ASSERT_TRUE(capture.Append("begin"));
  const std::string flood = std::string(2 << 20, 'x') + "END";
  ASSERT_FALSE(capture.Append(flood));
  capture.CutHere();
  ASSERT_TRUE(capture.Append(flood));
  capture.Close();
  std::string read;
  ReadOn(capture, read);
  EXPECT_TRUE(read.starts_with("begin\n[muster: 1048579 bytes cut here]\nxxx"));
  EXPECT_TRUE(read.ends_with("xEND"));
}

process::Launch Prepare(bool sweep, std::optional<std::string> line) {
  auto kind = std::make_shared<client::TaskKind>();
  kind->spec.mutable_command()->add_argv("a{line}b{task}{other}");
  kind->spec.mutable_command()->set_sweep(sweep);
  return PrepareLaunch({.kind = kind, .number = 7, .input = std::move(line)}, {},
                       /*offers_gpus=*/false);
}

TEST(Launch, ReplacesOnlyInSweepsAndNeverInsideALine) {
  EXPECT_EQ(Prepare(true, "x {task} $y").argv, std::vector<std::string>{"ax {task} $yb7{other}"});
  EXPECT_EQ(Prepare(true, std::nullopt).argv, std::vector<std::string>{"a{line}b7{other}"});
  EXPECT_EQ(Prepare(false, std::nullopt).argv, std::vector<std::string>{"a{line}b{task}{other}"});
}

TEST(Launch, NoVariableThatHoldsTheTokenIsInherited) {
  const std::array<const char*, 5> variables = {"MUSTER_TOKEN=other", "AUTH=Bearer s3cret",
                                                "MUSTER_LINE=stale", "KEPT=a=b", nullptr};
  EXPECT_EQ(InheritedEnvironment(variables.data(), std::vector<std::string>{"other", "s3cret"},
                                 {.name = "w", .version = "v1"}),
            (Environment{{"KEPT", "a=b"}, {"MUSTER_VERSION", "v1"}, {"MUSTER_WORKER", "w"}}));
}

}  // namespace
}  // namespace muster::worker
