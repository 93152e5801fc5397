#include "config/job_file.h"

#include <gmock/gmock.h>

#include "config/parsing.h"

namespace muster::config {
namespace {

using testing::ElementsAre;

JobFile ParseJob(std::string_view text) {
  return ParseJobFile(text, {{.name = "retries"},
                             {.name = "start-within"},
                             {.name = "cpu", .is_for_members = true},
                             {.name = "exclusive", .is_switch = true, .is_for_members = true},
                             {.name = "where", .is_repeatable = true, .is_for_members = true}});
}

// "LINE KEY TEXT"
std::vector<std::string> SettingsOf(const JobFile::Section& section) {
  std::vector<std::string> lines;
  lines.reserve(section.settings.size());
  for (const auto& [key, text, is_on, line] : section.settings) {
    lines.push_back(std::to_string(line) + " " + key + " " + (is_on ? text : "off"));
  }
  return lines;
}

TEST(JobFile, KeepsEachValueAsItWasWrittenWithItsLine) {
  const JobFile file = ParseJob(R"(cpu: 0.50
where:
  os: linux
  model: [a100, h100]
command: [echo, 010, "", no]
members:
  - where: [rack=1, row=2]
  - count: 3
    exclusive: false
    command: [work])");
  EXPECT_EQ(Listed(file.errors) + Listed(file.warnings), "");
  EXPECT_THAT(SettingsOf(file.job),
              ElementsAre("1 cpu 0.50", "3 where os=linux", "4 where model=a100|h100"));
  EXPECT_THAT(file.job.command, ElementsAre("echo", "010", "", "no"));
  ASSERT_EQ(file.members.size(), 2);
  EXPECT_EQ(file.members[0].count, 1);
  EXPECT_THAT(SettingsOf(file.members[0]), ElementsAre("7 where rack=1", "7 where row=2"));
  EXPECT_EQ(file.members[1].count, 3);
  EXPECT_THAT(SettingsOf(file.members[1]), ElementsAre("9 exclusive off"));
  EXPECT_THAT(file.members[1].command, ElementsAre("work"));
}

TEST(JobFile, ReadsWhatWindowsSaves) {
  const JobFile file = ParseJob(
      "\xEF\xBB\xBF"
      "cpu: 2\r\ncommand:\r\n  - |\r\n    a\r\n    b\r\n  - c");
  EXPECT_THAT(SettingsOf(file.job), ElementsAre("1 cpu 2"));
  EXPECT_THAT(file.job.command, ElementsAre("a\nb\n", "c"));
}

TEST(JobFile, AnErrorNamesItsLineAndItsCure) {
  const auto expect = [](const std::string& second_line, std::string_view words) {
    ExpectOnly(ParseJob("retries: 1\n" + second_line).errors, 2, "", words);
  };
  expect("start_within: 1s", "write \"start-within\"");
  expect("retries: 2", "repeated from line 1");
  expect("cpu: [1, 2]", "must be one value");
  expect("exclusive: maybe", "true or false");
  expect("command: python train.py", "list of words");
  expect("command: [ls, ~]", "in quotes");
  expect("command: [echo, {task}]", "in quotes");
  expect("members: {cpu: 1}", "must be a list");
  expect("members: [{count: 0}]", "from 1 to 10000");
  expect("members: [{retries: 1}]", "use one of: command, count, cpu");
  ExpectOnly(ParseJob("# Nothing.\n").errors, 1, "", "is empty");
}

}  // namespace
}  // namespace muster::config
