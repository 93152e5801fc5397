#include "scale_load.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <functional>

#include <fmt/format.h>

#include "base/limits.h"
#include "client/sleep.h"
#include "crowd.h"
#include "muster/session.h"
#include "stopwatch.h"
#include "workloads.h"

namespace muster::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kReadyPerWorker = 200;
constexpr std::int64_t kArrivalsPerWorker = 2000;
constexpr std::uint32_t kTasksPerSweep = 1000;
constexpr std::size_t kSoakSamples = 10;
constexpr int kQuestions = 20;
constexpr Duration kProbeGap = 5ms;

double MiB(auto bytes) { return static_cast<double>(bytes) / kMiB; }

double ResidentMiB(pid_t pid) {
  std::int64_t pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> pages >> pages;
  return MiB(pages * ::getpagesize());
}

double DiskMiB(const std::filesystem::path& home) {
  std::uintmax_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(home)) {
    if (file.path().filename().string().starts_with("muster.db")) bytes += file.file_size();
  }
  return MiB(bytes);
}

class Trial {
 public:
  Trial(ScratchPool& pool, Client client, std::uint32_t workers)
      : pool_(pool), client_(std::move(client)), workers_(workers) {}

  Result<std::string> Run(std::uint32_t soak_seconds) {
    Note("empty_mib", ResidentMiB(pool_.server()));
    while (std::ssize(jobs_) * kTasksPerSweep < (kReadyPerWorker + kArrivalsPerWorker) * workers_)
      MUSTER_TRY(AddJob());
    const Crowd crowd(workers_);
    const auto gather = [&] { return Until([&] { return crowd.connected() == workers_; }); };
    MUSTER_TRY(Time("join_s", gather));
    MUSTER_TRY(
        Probe("at_rest", [&] { return Until([end = Stopwatch()] { return end.seconds() > 2; }); }));
    Note("loaded_mib", ResidentMiB(pool_.server()));
    MUSTER_TRY(Probe("listing", [&] { return List(); }));
    MUSTER_TRY(Probe("why", [&] { return AskWhy(); }));
    if (soak_seconds > 0) MUSTER_TRY(Probe("soak", [&] { return Soak(crowd, soak_seconds); }));

    MUSTER_TRY(pool_.KillServer());
    MUSTER_TRY(Until([&] { return crowd.connected() == 0; }));
    MUSTER_TRY(Time("restart_to_grant_s", [&] { return Restart(); }));
    MUSTER_TRY(Time("then_rejoin_s", gather));
    MUSTER_TRY(Probe("cancel", [&] { return CancelAll(); }));
    return fmt::format(R"("tasks": {}{})", (kReadyPerWorker + kArrivalsPerWorker) * workers_,
                       figures_);
  }

 private:
  void Note(std::string_view name, double value) {
    figures_ += fmt::format(R"(, "{}": {:.2f})", name, value);
  }

  Result<> Until(const std::function<bool()>& is_done) const {
    while (!is_done()) {
      if (!SleepUnlessStopped(10ms, pool_.stop())) return Fail(Code::kCancelled, "stopped");
    }
    return {};
  }

  Result<> Time(std::string_view name, const std::function<Result<>()>& work) {
    const Stopwatch stopwatch;
    MUSTER_TRY(work());
    Note(name, stopwatch.seconds());
    return {};
  }

  // Times the work, and meanwhile the slowest round trip of a small task in another queue.
  Result<> Probe(const std::string& name, const std::function<Result<>()>& work) {
    double slowest = 0;
    Result<> probed;
    std::jthread prober([&](const std::stop_token& stop) {
      Session session(client_);
      do {
        const Stopwatch stopwatch;
        probed = CallNoOp(session);
        slowest = std::max(slowest, stopwatch.seconds());
      } while (probed && SleepUnlessStopped(kProbeGap, stop));
    });
    MUSTER_TRY(Time(name + "_s", work));
    prober = {};
    Note(name + "_slowest_ms", slowest * 1000);
    return probed;
  }

  Result<> Restart() {
    MUSTER_TRY(pool_.StartServer());
    Session session(client_);
    return CallNoOp(session);
  }

  Result<> AddJob() {
    v1::SubmitRequest job;
    job.set_queue("bulk");
    job.set_count(kTasksPerSweep);
    job.mutable_spec()->set_handler(Crowd::kHandler);
    MUSTER_ASSIGN(const v1::SubmitResponse accepted, client_.Submit(std::move(job)));
    jobs_.push_back(std::to_string(accepted.job()));
    return {};
  }

  Result<> List() {
    v1::ListJobsRequest page;
    do {
      MUSTER_ASSIGN(const v1::ListJobsResponse listed, client_.ListJobs(page));
      page.set_cursor(listed.next_cursor());
    } while (page.cursor() != 0);
    v1::ListTasksRequest tasks;
    for (int i = 0; i < kQuestions; ++i) {
      tasks.set_job(jobs_[i * jobs_.size() / kQuestions]);
      MUSTER_TRY(client_.ListTasks(tasks));
      MUSTER_TRY(client_.ListWorkers({}));
      MUSTER_TRY(client_.ListQueues({}));
      MUSTER_TRY(client_.GetOverview({}));
    }
    return {};
  }

  Result<> AskWhy() {
    v1::ExplainRequest why;
    for (int i = 0; i < kQuestions; ++i) {
      why.set_job(jobs_[i * jobs_.size() / kQuestions]);
      MUSTER_TRY(client_.Explain(why));
    }
    return {};
  }

  // The backlog is kept at its size.
  Result<> Soak(const Crowd& crowd, std::uint32_t seconds) {
    std::vector<double> memory;
    std::vector<double> disk;
    std::int64_t replaced = 0;
    for (const Stopwatch stopwatch; memory.size() < kSoakSamples;) {
      MUSTER_TRY(Until([&] {
        return stopwatch.seconds() * kSoakSamples >
               seconds * static_cast<double>(memory.size() + 1);
      }));
      for (; replaced + kTasksPerSweep <= crowd.finished(); replaced += kTasksPerSweep)
        MUSTER_TRY(AddJob());
      memory.push_back(ResidentMiB(pool_.server()));
      disk.push_back(DiskMiB(pool_.home()));
    }
    figures_ += fmt::format(R"(, "soak_mib": [{:.0f}], "soak_disk_mib": [{:.1f}])",
                            fmt::join(memory, ", "), fmt::join(disk, ", "));
    return {};
  }

  Result<> CancelAll() {
    v1::CancelRequest cancel;
    for (const std::string& job : jobs_) {
      cancel.set_job(job);
      const Result<v1::CancelResponse> cancelled = client_.Cancel(cancel);
      if (!cancelled && cancelled.error().code != Code::kNotFound)
        return std::unexpected(cancelled.error());
    }
    return {};
  }

  ScratchPool& pool_;
  Client client_;
  const std::uint32_t workers_;
  std::vector<std::string> jobs_;
  std::string figures_;
};

}  // namespace

Result<std::string> MeasureScale(ScratchPool& pool, const CommandLine& worker,
                                 std::uint32_t workers, std::uint32_t soak_seconds) {
  MUSTER_ASSIGN(
      Client client,
      pool.Start(worker, {"--keep", "1m", "--max-ready", std::to_string(kReadyPerWorker * workers),
                          "--max-arrivals", std::to_string((kArrivalsPerWorker + 10) * workers)}));
  return Trial(pool, std::move(client), workers).Run(soak_seconds);
}

}  // namespace muster::bench
