#include "cli/formats/line_reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include <gmock/gmock.h>

namespace muster::cli {
namespace {

using namespace std::string_literals;
using Lines = std::vector<std::string>;
using testing::HasSubstr;

LineReader ReaderOf(std::string_view contents, LineReader::Options options = {}) {
  Fd file(::memfd_create("lines", MFD_CLOEXEC));
  MUSTER_CHECK(WriteAt(file, 0, contents).has_value());
  options.name = "in.txt";
  return {std::move(file), std::move(options)};
}

Result<Lines> ReadRest(LineReader& reader) {
  for (Lines lines;;) {
    MUSTER_ASSIGN(const auto line, reader.Next());
    if (!line) return lines;
    lines.push_back(*line);
  }
}

Lines LinesOf(std::string_view contents, LineReader::Options options = {}) {
  LineReader reader = ReaderOf(contents, std::move(options));
  return ReadRest(reader).value();
}

std::string ErrorFrom(std::string_view contents, LineReader::Options options = {}) {
  LineReader reader = ReaderOf(contents, std::move(options));
  const Result<Lines> lines = ReadRest(reader);
  return lines ? "no error" : lines.error().message;
}

TEST(LineReader, EveryWayOfSavingAFileGivesTheSameLines) {
  for (const char* contents : {"one\nt w o\n", "one\nt w o", "one\r\nt w o\r\n", "one\rt w o\r",
                               "\xef\xbb\xbfone\r\nt w o", "\n\none\n \t\n\r\nt w o\n\n",
                               "\xef\xbb\xbf\none\n\xef\xbb\xbft w o\n"}) {
    EXPECT_EQ(LinesOf(contents), (Lines{"one", "t w o"})) << contents;
  }
}

TEST(LineReader, LeavesTheBytesOfALineAlone) {
  EXPECT_EQ(LinesOf(" a \n\"b\",#c\ncaf\xe9\n"), (Lines{" a ", "\"b\",#c", "caf\xe9"}));
}

TEST(LineReader, NotesTheFirstLineThatEndsInASpace) {
  LineReader reader = ReaderOf(" a\r\n \nb\t\r\nc \n");
  ASSERT_TRUE(ReadRest(reader));
  EXPECT_EQ(reader.first_padded_line(), 3);
}

TEST(LineReader, WithNulsOnlyNulsSeparate) {
  EXPECT_EQ(LinesOf("a\r\nb\0\0 \0\xef\xbb\xbfz"s, {.nul_separated = true}),
            (Lines{"a\r\nb", " ", "\xef\xbb\xbfz"}));
}

TEST(LineReader, NamesTheCauseOfARefusal) {
  EXPECT_THAT(ErrorFrom(""), HasSubstr("in.txt is empty"));
  EXPECT_THAT(ErrorFrom("\xef\xbb\xbf\r\n \n"), HasSubstr("in.txt is empty or blank"));
  EXPECT_THAT(ErrorFrom("\xff\xfex\0\n\0"s), HasSubstr("in.txt is UTF-16"));
  EXPECT_THAT(ErrorFrom("\xfe\xff\0x"s), HasSubstr("in.txt is UTF-16"));
  EXPECT_THAT(ErrorFrom("a\nb\0c"s), HasSubstr("line 2 has a NUL byte. Add -0"));
}

TEST(LineReader, TheLimitIsExactAndBlankLinesAreNumbered) {
  const std::string longest(kMaxLineBytes, 'x');
  EXPECT_EQ(LinesOf("\xef\xbb\xbf" + longest + "\r\ny"), (Lines{longest, "y"}));
  EXPECT_THAT(ErrorFrom("a\r\n\r\n" + longest + "x\n"), HasSubstr("line 3 is longer"));
  EXPECT_THAT(ErrorFrom(std::string(kMiB, ' ') + "x\n"), HasSubstr("line 1 is longer"));
}

TEST(LineReader, CountsACrlfOnceWhereverReadsEnd) {
  // Three-byte lines put the end of some read between a CR and its LF.
  std::string contents;
  for (int i = 0; i < 100'000; ++i) contents += "x\r\n";
  EXPECT_THAT(ErrorFrom(contents + "long", {.max_bytes = 3}), HasSubstr("line 100001 is longer"));
}

TEST(LineReader, RewindsAFileButNotAPipe) {
  LineReader file = ReaderOf("a\nb\n");
  ASSERT_EQ(file.Next(), "a");
  ASSERT_TRUE(file.Rewind());
  EXPECT_EQ(ReadRest(file), (Lines{"a", "b"}));

  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Fd writer(ends[1]);
  EXPECT_FALSE(LineReader(Fd(ends[0]), {}).Rewind());
}

}  // namespace
}  // namespace muster::cli
