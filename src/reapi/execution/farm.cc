#include "reapi/execution/farm.h"

#include <algorithm>

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/clock.h"
#include "base/limits.h"
#include "client/sleep.h"
#include "reapi/execution/conclusion.h"
#include "reapi/execution/live_tasks.h"
#include "reapi/status.h"
#include "reapi/storage/handlers.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

// They mostly wait for the disk, and the cache syncs once for all that are waiting.
constexpr std::size_t kThreads = 8;
constexpr Duration kTick = std::chrono::milliseconds(250);
// Clients refuse trailers of more than 8 KiB, and these grow by a third on the way.
constexpr std::size_t kMostInTrailers = 4 * kKiB;

std::unexpected<Error> NoSuchOperation() {
  return Fail(Code::kNotFound, "there is no such operation, or no longer; call Execute again");
}

Follower FollowerOf(const Asker& asker, std::shared_ptr<Stream> stream) {
  return {.stream = std::move(stream),
          .origin = OriginOf(asker.visitor.who.user, asker.Invocation())};
}

// The last event of a task, if that ended it.
Result<std::optional<core::TaskEvent>> FindEnd(store::Store& store, engine::TaskId task) {
  std::optional<core::TaskEvent> end;
  MUSTER_TRY(store.VisitEventsOf(task.job, core::Only(task.task),
                                 [&](std::uint64_t /*ordinal*/, core::TaskEvent& event) {
                                   if (core::IsFinal(event.state)) end = std::move(event);
                                   return !end;
                                 }));
  return end;
}

}  // namespace

Farm::Farm(Options options, blobs::Cache& cache, blobs::BlobStore& logs)
    : yard_{.options = std::move(options),
            .cache = cache,
            .logs = logs,
            .run_later = [this](std::function<void()> work) { post(*pool_, std::move(work)); }},
      pool_(std::make_unique<boost::asio::thread_pool>(kThreads)),
      intake_pool_(std::make_unique<boost::asio::thread_pool>(kThreads)) {}

Farm::~Farm() { Stop(); }

void Farm::Add(Docket& docket) {
  const std::scoped_lock lock(mutex_);
  dockets_.push_back(&docket);
}

std::vector<Docket*> Farm::Dockets() {
  const std::scoped_lock lock(mutex_);
  return dockets_;
}

Result<Docket*> Farm::DocketOf(const Asker& asker) {
  const std::vector<Docket*> dockets = Dockets();
  const auto found = std::ranges::find(dockets, asker.visitor.partition, &Docket::partition);
  if (found == dockets.end()) return Fail(Code::kUnavailable, "the server is stopping");
  return *found;
}

void Farm::Start(store::Catalog& catalog) {
  yard_.cache.SetKeeper([this, &catalog](const auto& keep) {
    return KeepWhatLiveTasksNeed(catalog, yard_.cache, yard_.pins, keep);
  });
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    while (SleepUnlessStopped(kTick, stop)) {
      for (Docket* docket : Dockets()) docket->Tick(MonoNow());
    }
  });
}

void Farm::Stop() {
  yard_.cache.SetKeeper(nullptr);
  ticker_ = {};
  for (boost::asio::thread_pool* pool : {intake_pool_.get(), pool_.get()}) {
    pool->stop();
    pool->join();
  }
  const std::scoped_lock lock(mutex_);
  for (Docket* docket : std::exchange(dockets_, {})) docket->Close();
}

void Farm::Serve(Asker asker, re::ExecuteRequest request, std::shared_ptr<Stream> stream) {
  post(*intake_pool_,
       [this, asker = std::move(asker), request = std::move(request), stream = std::move(stream)] {
         if (stream->IsGone()) return;
         if (const Result<> begun = Execute(asker, request, FollowerOf(asker, stream)); !begun)
           stream->End(ToRpcStatus(begun.error()));
       });
}

void Farm::Serve(Asker asker, re::WaitExecutionRequest request, std::shared_ptr<Stream> stream) {
  yard_.run_later(
      [this, asker = std::move(asker), request = std::move(request), stream = std::move(stream)] {
        if (const Result<> found = Wait(asker, request.name(), FollowerOf(asker, stream)); !found)
          stream->End(ToRpcStatus(found.error()));
      });
}

Result<> Farm::Execute(const Asker& asker, const re::ExecuteRequest& request, Follower follower) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_ASSIGN(const BlobId action, blobs::FromWire(request.action_digest()));
  MUSTER_ASSIGN(Docket* const docket, DocketOf(asker));
  follower.inlining = {
      .of_stdout = request.inline_stdout(),
      .of_stderr = request.inline_stderr(),
      .files = {request.inline_output_files().begin(), request.inline_output_files().end()}};

  re::ExecuteResponse response;
  if (!request.skip_cache_lookup()) {
    MUSTER_ASSIGN(auto cached, FindResult(yard_.cache, docket->partition(), action));
    if (cached) {
      Inline(yard_.cache, follower.inlining, *cached);
      *response.mutable_result() = *std::move(cached);
      response.set_cached_result(true);
      follower.stream->Send(Finished({.action = action}, response));
      return {};
    }
  }
  if (auto prepared = Prepare(yard_, asker, action, request)) {
    docket->Execute(*std::move(prepared), std::move(follower));
  } else if (prepared.error().ByteSizeLong() <= kMostInTrailers) {
    follower.stream->End(prepared.error());
  } else {
    *response.mutable_status() = prepared.error();
    follower.stream->Send(Finished({.action = action}, response));
  }
  return {};
}

Result<> Farm::Wait(const Asker& asker, const std::string& text, const Follower& follower) {
  const std::optional<OperationName> name = OperationName::Parse(text);
  if (!name) return NoSuchOperation();
  MUSTER_ASSIGN(Docket* const docket, DocketOf(asker));
  if (docket->Follow(*name, follower)) return {};

  store::Store& store = docket->store();
  MUSTER_ASSIGN(const std::optional<store::JobRow> job, store.FindJob(name->task.job));
  if (!job || !job->record.build || name->task.task >= job->record.tasks) return NoSuchOperation();
  MUSTER_ASSIGN(const v1::Action action, ReadAction(store, name->task));
  if (action.digest() != name->action.ToString()) return NoSuchOperation();
  MUSTER_ASSIGN(const std::optional<core::TaskEvent> end, FindEnd(store, name->task));
  if (!end) return Fail(Code::kUnavailable, "the server is reloading its state; try again");

  // Where running it again would do better, the client is made to.
  const re::ExecuteResponse response = Conclude(yard_, docket->partition(), *name, action, *end);
  const auto code = static_cast<Code>(response.status().code());
  if (code == Code::kCancelled || code == Code::kExhausted) return NoSuchOperation();
  // A crash may have come between the task's end and the caching of its result.
  if (IsWorthCaching(action, *end, response)) {
    MUSTER_ASSIGN(const auto cached, FindResult(yard_.cache, docket->partition(), name->action));
    if (!cached)
      std::ignore = StoreResult(yard_.cache, docket->partition(), name->action, response.result());
  }
  follower.stream->Send(Finished(*name, response));
  return {};
}

}  // namespace muster::reapi
