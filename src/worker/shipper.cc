#include "worker/shipper.h"

#include <array>
#include <cstdlib>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/units.h"
#include "client/link.h"
#include "client/sleep.h"

namespace muster::worker {

struct Shipper::Shipment {
  struct Stream {
    Capture capture;
    std::uint64_t sent = 0;
    std::string digest;
    bool in_doubt = false;  // The server may no longer have what was sent.

    [[nodiscard]] bool HasWork() const {
      return digest.empty() &&
             (in_doubt || sent < capture.size() || (capture.closed() && capture.size() > 0));
    }
  };

  const client::TaskPtr task;
  std::array<Stream, 2> streams;

  std::mutex mutex;
  bool unwanted = false;
  std::optional<MonoTime> failing_since;
  std::optional<v1::Report> report;
  client::Executor::Deliver deliver;

  // Under the shipper's mutex.
  std::optional<std::multimap<MonoTime, ShipmentPtr>::iterator> due;
  bool in_hand = false;
  bool has_news = false;  // Since it was taken in hand.
};

namespace {

using namespace std::chrono_literals;
using Shipment = Shipper::Shipment;

// Most tasks end within this, and then their output takes one call instead of two.
constexpr Duration kLiveDelay = 20ms;
constexpr Duration kRetryDelay = 200ms;
constexpr Duration kPatienceForDisk = 10s;
constexpr std::size_t kPieceBytes = 256 * kKiB;

Result<v1::AppendOutputResponse> Send(client::Link& link, const v1::AppendOutputRequest& request) {
  MUSTER_ASSIGN(const auto call,
                link.TryStart("/muster.v1.Work/AppendOutput", request, client::Call::More::kNo));
  v1::AppendOutputResponse response;
  if (!call->Read(response)) return std::unexpected(call->FinishEarly());
  MUSTER_TRY(call->Finish());
  return response;
}

// The next piece of each stream.
Result<> SendPieces(client::Link& link, Shipment& shipment) {
  if (shipment.task->abandon.stop_requested()) return Fail(Code::kNotFound, "abandoned");
  for (Shipment::Stream& stream : shipment.streams) {
    std::unique_lock lock(shipment.mutex);
    if (!stream.HasWork()) continue;
    v1::AppendOutputRequest request;
    request.set_job(shipment.task->job);
    request.set_task(shipment.task->number);
    request.set_attempt(Number(shipment.task->attempt));
    request.set_stream(&stream == shipment.streams.data() ? v1::OUTPUT_STREAM_STDOUT
                                                          : v1::OUTPUT_STREAM_STDERR);
    request.set_offset(stream.sent);
    MUSTER_ASSIGN(*request.mutable_data(), stream.capture.Read(stream.sent, kPieceBytes));
    request.set_last(stream.capture.closed() &&
                     stream.sent + request.data().size() == stream.capture.size());
    const bool was_in_doubt = std::exchange(stream.in_doubt, false);
    lock.unlock();

    const Result<v1::AppendOutputResponse> response = Send(link, request);
    lock.lock();
    if (!response) {
      stream.in_doubt |= was_in_doubt;
      return std::unexpected(response.error());
    }
    stream.sent = std::min(response->size(), stream.capture.size());
    stream.digest = response->digest();
  }
  return {};
}

// Returns how soon the shipment needs another turn, if it does.
std::optional<Duration> Settle(Shipment& shipment, const Result<>& sent) {
  std::unique_lock lock(shipment.mutex);
  shipment.unwanted |= !sent && sent.error().code == Code::kNotFound;
  // Waiting for room would hold up a cancel or a drain, and those may be the way to make room.
  if (!sent && sent.error().code == Code::kExhausted && shipment.report &&
      shipment.task->stop.stop_requested()) {
    shipment.unwanted = true;
    std::string& message = *shipment.report->mutable_outcome()->mutable_message();
    message += fmt::format("{}its output is cut short, as the server's disk is full",
                           message.empty() ? "" : "; ");
  }
  if (!shipment.unwanted && std::ranges::any_of(shipment.streams, &Shipment::Stream::HasWork)) {
    return sent ? Duration(0) : kRetryDelay;
  }
  if (std::optional<v1::Report> report = std::exchange(shipment.report, std::nullopt)) {
    report->mutable_outcome()->set_stdout_digest(shipment.streams[0].digest);
    report->mutable_outcome()->set_stderr_digest(shipment.streams[1].digest);
    lock.unlock();
    shipment.deliver(*std::move(report));
  }
  return std::nullopt;
}

std::filesystem::path ScratchDirectory() {
  const char* directory = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

}  // namespace

Shipper::Shipper(const WorkerOptions& worker, Duration stall)
    : endpoint_(worker.endpoint),
      worker_(worker.name),
      deadline_(stall),
      scratch_(ScratchDirectory()),
      lines_(worker.report_width) {
  for (Line& line : lines_)
    threads_.emplace_back([this, &line](const std::stop_token& closing) { Run(closing, line); });
}

void Shipper::OnContact(const client::Contact& contact) {
  deadline_.Note(contact);
  std::vector<std::stop_source> stalled;
  std::unique_lock lock(mutex_);
  for (const Line& line : lines_) {
    if (line.busy_since && deadline_.HasPassed(*line.busy_since)) stalled.push_back(line.cut);
  }
  std::vector<ShipmentPtr> in_doubt;
  if (std::exchange(contact_since_, contact.since) != contact.since) {
    in_doubt.assign(open_.begin(), open_.end());
  }
  lock.unlock();
  for (const std::stop_source& cut : stalled) cut.request_stop();
  for (const ShipmentPtr& shipment : in_doubt) AskAgain(shipment);
}

// Another server may have taken over, with none of the output. A quiet task would not find out.
void Shipper::AskAgain(const ShipmentPtr& shipment) {
  {
    const std::scoped_lock lock(shipment->mutex);
    for (Shipment::Stream& stream : shipment->streams) stream.in_doubt = stream.capture.size() > 0;
  }
  Schedule(shipment, Duration(0));
}

// Only once the task has ended, since until then the output can wait. A server that has no room is
// waited for too: another worker would fare no better.
void Shipper::GiveUpIfStalled(Shipment& shipment, const Result<>& sent) const {
  const std::scoped_lock lock(shipment.mutex);
  if (sent || sent.error().code == Code::kExhausted || sent.error().code == Code::kNotFound) {
    shipment.failing_since.reset();
    return;
  }
  if (!shipment.failing_since) shipment.failing_since = MonoNow();
  if (!shipment.report || !deadline_.HasPassed(*shipment.failing_since)) return;
  shipment.unwanted = true;
  v1::Outcome& outcome = *shipment.report->mutable_outcome();
  outcome.set_reason(v1::REASON_WORKER_LOST);
  outcome.clear_exit_code();
  outcome.set_message(
      fmt::format("worker {} could not send what the task printed: no progress for {} (--stall)",
                  worker_, FormatDuration(deadline_.stall())));
  LogLine(Level::kWarning, outcome.message());
}

Shipper::ShipmentPtr Shipper::Open(client::TaskPtr task) {
  const v1::TaskSpec& spec = task->kind->spec;
  const std::int64_t cap =
      spec.has_actions() ? kDefaultOutputBytes : spec.command().max_output_bytes();
  auto shipment = std::make_shared<Shipment>(
      std::move(task),
      std::array<Shipment::Stream, 2>{{{Capture(cap, scratch_)}, {Capture(cap, scratch_)}}});
  const std::scoped_lock lock(mutex_);
  open_.insert(shipment);
  return shipment;
}

void Shipper::Append(const ShipmentPtr& shipment, process::Stream stream, std::string_view data) {
  Capture& capture = shipment->streams.at(Number(stream)).capture;
  const MonoTime deadline = MonoNow() + kPatienceForDisk;
  std::unique_lock lock(shipment->mutex);
  const std::uint64_t size = capture.size();
  for (Result<> taken; !(taken = capture.Append(data));) {
    lock.unlock();
    const bool can_wait =
        MonoNow() < deadline && SleepUnlessStopped(kRetryDelay, shipment->task->stop.get_token());
    lock.lock();
    if (can_wait) continue;
    Warn("the output of job {} is cut short: {}", shipment->task->job, taken.error().message);
    capture.CutHere();
  }
  const bool has_news = capture.size() > size && !shipment->unwanted;
  lock.unlock();
  if (has_news) Schedule(shipment, kLiveDelay);
}

void Shipper::Close(const ShipmentPtr& shipment, v1::Report report,
                    const client::Executor::Deliver& deliver) {
  {
    const std::scoped_lock lock(shipment->mutex);
    for (Shipment::Stream& stream : shipment->streams) stream.capture.Close();
    shipment->report = std::move(report);
    shipment->deliver = deliver;
  }
  {
    const std::scoped_lock lock(mutex_);
    open_.erase(shipment);
  }
  Schedule(shipment, Duration(0));
}

// A shipment is in one thread's hands at a time, which keeps its pieces in order.
void Shipper::Schedule(const ShipmentPtr& shipment, Duration delay) {
  const MonoTime at = MonoNow() + delay;
  {
    const std::scoped_lock lock(mutex_);
    shipment->has_news = true;
    if (shipment->in_hand || (shipment->due && (*shipment->due)->first <= at)) return;
    if (shipment->due) due_.erase(*shipment->due);
    shipment->due = due_.emplace(at, shipment);
  }
  changed_.notify_one();
}

void Shipper::Run(const std::stop_token& closing, Line& line) {
  while (!closing.stop_requested()) {
    const std::stop_source cut;
    const std::stop_callback on_closing(closing, [&] { cut.request_stop(); });
    {
      const std::scoped_lock lock(mutex_);
      line.cut = cut;
    }
    Converse(cut.get_token(), line);
  }
}

// Each thread has a connection, apart from the one that carries heartbeats.
void Shipper::Converse(const std::stop_token& cut, Line& line) {
  client::Link link({.endpoint = endpoint_, .stop = cut});
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, cut, [&] { return !due_.empty(); }) && !cut.stop_requested()) {
    if (const MonoTime next = due_.begin()->first; next > MonoNow()) {
      changed_.wait_until(lock, cut, next,
                          [&] { return due_.empty() || due_.begin()->first < next; });
      continue;
    }
    const ShipmentPtr shipment = due_.extract(due_.begin()).mapped();
    shipment->due.reset();
    shipment->in_hand = true;
    shipment->has_news = false;
    if (!due_.empty()) changed_.notify_one();
    line.busy_since = MonoNow();
    lock.unlock();
    const Result<> sent = SendPieces(link, *shipment);
    GiveUpIfStalled(*shipment, sent);
    std::optional<Duration> again = Settle(*shipment, sent);
    lock.lock();
    line.busy_since.reset();
    shipment->in_hand = false;
    if (!again && shipment->has_news) again = Duration(0);
    if (again) shipment->due = due_.emplace(MonoNow() + *again, shipment);
  }
}

}  // namespace muster::worker
