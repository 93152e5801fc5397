#include "simulate/workload.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/limits.h"

namespace muster::simulate {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

std::vector<Job> Jobs(const std::string& text) { return ReadJobs({"t.csv", text}).value(); }

template <typename T>
std::string Refusal(const Result<T>& result) {
  return result ? "accepted" : result.error().message;
}

TEST(Workload, CellsAreSpelledAsFlagsAre) {
  const Job job = Jobs(
                      "id,submit,run,time,start_within,gang,cpu,mem,gpu,where,user,queue,priority,"
                      "resource,size,exclusive,spread,same,groups,tags\n"
                      "007,1m30s,1.5s,1h,2s,3.0,500m,4GiB,0.25,Model=A100|T4; os=linux,ann,ci,-2,"
                      "licence=2,Big,TRUE,node,Rack,dev;ops,team=web\n")
                      .at(0);
  EXPECT_EQ(job.id, "007");
  EXPECT_EQ(std::tuple(job.submit, job.run, job.policy.time_limit, job.start_within),
            std::tuple(90s, 1500ms, 1h, 2s));
  EXPECT_EQ(Describe(job.policy.resources), "cpu 0.5, mem 4Gi, gpu 0.25, licence 2");
  EXPECT_EQ(job.policy.constraints,
            (core::Constraints{.size = "big",
                               .where = {{"model", {"a100", "t4"}}, {"os", {"linux"}}},
                               .exclusive = true}));
  EXPECT_EQ(job.members.count, 3);
  EXPECT_EQ(job.gang, (core::GangRules{.spread = true, .same = "rack"}));
  EXPECT_EQ(job.owner, (core::Owner{.user = "ann", .groups = {"dev", "ops"}}));
  EXPECT_EQ(std::tuple(job.queue, job.priority), std::tuple("ci", -2));
  EXPECT_THAT(job.tags, ElementsAre(Pair("team", "web")));
}

TEST(Workload, AnEmptyCellIsTheDefaultAndZeroIsZero) {
  const std::vector<Job> jobs = Jobs("cpu,mem,start_within,run\n0,0Mi,0s,0s\n,,,1s\n,1Gi\n");
  EXPECT_EQ(jobs.at(0).policy.resources, Resources());
  EXPECT_EQ(std::tuple(jobs[0].start_within, jobs[0].run), std::tuple(1us, 0s));
  EXPECT_EQ(jobs.at(1).policy.resources, Resources{.cpu_millis = 1000});
  EXPECT_EQ(std::tuple(jobs[1].id, jobs[1].start_within), std::tuple("2", 0s));
  EXPECT_TRUE(jobs[1].owner.is_admin);
  EXPECT_EQ(jobs.at(2).run, std::nullopt);
}

TEST(Workload, WorkersHaveDefaultsToo) {
  const auto workers =
      ReadWorkers({"w.csv", "name,cpu,mem,gpu,labels,node\na,4,1Gi,2,OS=Linux;x=,n1\n,2\n"})
          .value();
  EXPECT_EQ(Describe(workers.at(0).capacity), "cpu 4, mem 1Gi, gpu 2");
  EXPECT_THAT(workers[0].labels, ElementsAre(Pair("OS", "Linux"), Pair("x", "")));
  EXPECT_EQ(workers[0].node, "n1");
  EXPECT_EQ(std::tuple(workers.at(1).name, workers[1].node), std::tuple("w2", "w2"));
  EXPECT_EQ(Describe(workers[1].capacity), "cpu 2, mem 1Ti");
}

TEST(Workload, ItIsReadAsPeopleSaveIt) {
  for (const char* text : {
           "id,start_within\n\"a,\"\"b\",2s\n",
           "id,start_within\n\"a,\"\"b\",2s",
           "\xef\xbb\xbfid,start_within\r\n\"a,\"\"b\",2s\r\n",
           "id,start_within\r\"a,\"\"b\",2s\r",
           "\n\"id\",\"start_within\"\n\n,\n\"a,\"\"b\",\"2s\"\n , \n",
           " ID , Start-Within,,\n \"a,\"\"b\" , 2s ,,\n",
           "start_within;id\n2s;\"a,\"\"b\"\n",
           "id\tstart_within\n\"a,\"\"b\"\t2s\n",
       }) {
    SCOPED_TRACE(text);
    const std::vector<Job> jobs = Jobs(text);
    ASSERT_EQ(jobs.size(), 1);
    EXPECT_EQ(std::tuple(jobs[0].id, jobs[0].start_within), std::tuple("a,\"b", 2s));
  }
}

TEST(Workload, AnErrorNamesItsPlaceAndItsCure) {
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "t.csv is empty; its first line must name some of id, submit, run"},
           {"i\0d\0"s, "t.csv has NUL bytes, as UTF-16 and workbooks do; save it as CSV UTF-8"},
           {"id,cpus\n", "t.csv:1: column 2: 'cpus' is not a heading; the first line must name"},
           {"id,ID\n", "t.csv:1: column 2: id is there twice"},
           {"id\na,b\n", "t.csv:2: column 2: 'b' has no heading"},
           {"id\r\n\r\na\r\n\"b\r\nc\r\n", "t.csv:4: a quote is out of place or never closed"},
           {"id\na\n\nb\na\n", "t.csv:5: column id: 'a' is on line 2 too"},
           {"id\n\"a\nb\"\n", "t.csv:2: column id: it has a control character"},
           {"id,run\na,90\n", "t.csv:2: column run: \"90\" is not a duration: it needs a unit"},
           {"time\n0s\n", "column time: '0s' is no time at all; leave the cell empty"},
           {"mem\n512\n", "column mem: '512' is only 512 bytes"},
           {"gpu\n1.5\n", "column gpu: 1.5 GPUs is neither"},
           {"gang\n0\n", "column gang: '0' is not a whole number from 1 to"},
           {"where\nlinux\n", "column where: 'linux' is not NAME=VALUE"},
           {"where\n\"a=1,b=2\"\n", "separate several with semicolons"},
           {"where\nos!=mac\n", "list the values that will do"},
           {"where\nos=a;OS=b\n", "os is there twice"},
           {"resource\ncpu=1\n", "cpu is not a named resource"},
           {"array\n5-1\n", "column array: '5-1' is not a range"},
           {"array,gang\n1-5,2\n", "a row is an array or a gang"},
           {"same\nrack\n", "column gang: spread and same are for gangs"},
       }) {
    EXPECT_THAT(Refusal(ReadJobs({"t.csv", text})), HasSubstr(message));
  }
  EXPECT_THAT(Refusal(ReadWorkers({"w.csv", "gpu\n0.5\n"})),
              HasSubstr("w.csv:2: column gpu: '0.5' is not a whole number from 0 to 64"));
}

TEST(Workload, TooManyRowsAreRefused) {
  std::string text = "cpu\n";
  for (std::size_t i = 0; i <= kMaxWorkers; ++i) text += "1\n";
  EXPECT_THAT(Refusal(ReadWorkers({"w.csv", text})),
              HasSubstr("w.csv:100002: the limit is 100000 rows"));
}

TEST(Workload, SecondsAreNotRounded) {
  EXPECT_EQ(ExactSeconds(0s), "0");
  EXPECT_EQ(ExactSeconds(100s), "100");
  EXPECT_EQ(ExactSeconds(10'500ms), "10.5");
  EXPECT_EQ(ExactSeconds(kMaxDuration + 1us), "315360000.000001");
}

}  // namespace
}  // namespace muster::simulate
