#include <gtest/gtest.h>

#include "cli/formats/json.h"
#include "cli/formats/log_json.h"
#include "cli/formats/table.h"

namespace muster::cli {
namespace {

TEST(Json, KeepsOrderAndNests) {
  const Json json = Json::Object({{"z", 1},
                                  {"a", std::optional<int>()},
                                  {"list", Json::Array(std::vector{1.5, 2.0}, std::identity())},
                                  {"inner", Json::Object({{"ok", true}})},
                                  {"none", Json::Object()}});
  EXPECT_EQ(json.Line(), R"({"z":1,"a":null,"list":[1.5,2],"inner":{"ok":true},"none":{}})"
                         "\n");
}

TEST(Table, CountsColumnsAndNotCharacters) {
  Table table({"NAME", "N"}, 8);
  table.Add({"日本", "1"});
  table.Add({"e\u0301", "2"});
  table.Add({"日本語の仕事", "3"});
  EXPECT_EQ(table.Take(), "NAME     N\n日本     1\ne\u0301        2\n日本...  3\n");
}

TEST(Table, ColoursOnlyStatesAndStaysAligned) {
  Table table({"NAME", "STATE", "N"});
  table.Add({"failed", "failed", "1"});
  table.Add({"b", "queued", "2"});
  table.Add({"c", "succeeded", "3"});
  EXPECT_EQ(table.Take(/*in_colour=*/true),
            "NAME    STATE      N\n"
            "failed  \x1b[31mfailed\x1b[m     1\n"
            "b       queued     2\n"
            "c       \x1b[32msucceeded\x1b[m  3\n");
}

TEST(Json, BytesThatAreNotTextComeInBase64Too) {
  EXPECT_EQ(Json::Object().AddBytes("x", "é\"\n").Line(), "{\"x\":\"é\\\"\\n\"}\n");
  EXPECT_EQ(Json::Object().AddBytes("x", "a\xff").Line(),
            "{\"x\":\"a\uFFFD\",\"x_base64\":\"Yf8=\"}\n");
}

v1::LogChunk Stdout(std::uint64_t task, const std::string& data) {
  v1::LogChunk chunk;
  chunk.set_stream(v1::OUTPUT_STREAM_STDOUT);
  chunk.set_data(data);
  chunk.mutable_next()->set_task(task);
  chunk.mutable_next()->set_attempt(1);
  return chunk;
}

TEST(LogJson, JoinsACharacterThatChunksCut) {
  LogJson json;
  EXPECT_EQ(json.Add(Stdout(1, "\xe2\x82")), "");
  EXPECT_EQ(json.Add(Stdout(1, "\xac")), R"({"task":1,"attempt":1,"stream":"stdout","data":"€"})"
                                         "\n");
  EXPECT_EQ(json.Finish(), "");
}

TEST(LogJson, HeldBytesStayWithTheirTask) {
  LogJson json;
  EXPECT_EQ(json.Add(Stdout(1, "\xe2")), "");
  EXPECT_EQ(json.Add(Stdout(2, "x")),
            R"({"task":1,"attempt":1,"stream":"stdout","data":"�","data_base64":"4g=="})"
            "\n"
            R"({"task":2,"attempt":1,"stream":"stdout","data":"x"})"
            "\n");
}

TEST(Table, AlignsByCharactersAndPrintsHeadingsOnce) {
  Table table({"A", "B"});
  table.Add({"héé", ""});
  EXPECT_EQ(table.Take(), "A    B\nhéé  -\n");
  table.Add({"x", "y"});
  EXPECT_EQ(table.Take(), "x    y\n");
}

TEST(Table, NoCellCanDriveTheTerminal) {
  Table table({"A"});
  table.Add({"\x1b[2J\n\xc2\x9b\xff"});
  EXPECT_EQ(table.Take(), "A\n\\x1b[2J\\n\\xc2\\x9b\\xff\n");
}

TEST(Abridge, CutsBetweenCharacters) {
  EXPECT_EQ(Abridge("ééééé", 5), "ééééé");
  EXPECT_EQ(Abridge("éééééé", 5), "éé...");
}

TEST(Csv, QuotesOnlyWhatNeedsIt) {
  EXPECT_EQ(CsvLine({"a b", "", "x,y", "say \"hi\"", "1\n2"}),
            "a b,,\"x,y\",\"say \"\"hi\"\"\",\"1\n2\"\n");
}

TEST(Csv, FormulasStayTextAndNumbersStayNumbers) {
  EXPECT_EQ(CsvLine({"=1+1", "@x", "+x", "--seed 3", "\t=x", "-1.5", "-1+2"}),
            "'=1+1,'@x,'+x,'--seed 3,'\t=x,-1.5,'-1+2\n");
}

}  // namespace
}  // namespace muster::cli
