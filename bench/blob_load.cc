#include "blob_load.h"

#include <atomic>
#include <future>
#include <random>

#include <grpcpp/channel.h>

#include "base/file.h"
#include "base/limits.h"
#include "blobs/blob_id.h"
#include "blobs/digest.h"
#include "blobs/zstd.h"
#include "client/connection.h"
#include "remote/bytestream.grpc.pb.h"
#include "stopwatch.h"

namespace muster::bench {
namespace {

namespace bs = google::bytestream;
using blobs::BlobId;

constexpr std::size_t kPieceBytes = 256 * kKiB;
constexpr std::size_t kTinyBytes = 200;
constexpr unsigned kWriters = 32;

// Random hex digits, which zstd halves. They repeat, but from further back than it looks.
class Contents {
 public:
  Contents(std::size_t size, unsigned seed) : size_(size) {
    std::mt19937_64 random(seed);
    while (cycle_.size() < std::min(size, 16 * kMiB)) cycle_ += fmt::format("{:016x}", random());
    blobs::Digester digester;
    for (std::size_t at = 0; at < size; at += kPieceBytes) digester.Add(PieceAt(at));
    id_ = {.hash = digester.Finish(), .size = static_cast<std::int64_t>(size)};
  }

  [[nodiscard]] const BlobId& id() const { return id_; }
  [[nodiscard]] std::string_view PieceAt(std::size_t offset) const {
    return std::string_view(cycle_).substr(offset % cycle_.size(),
                                           std::min(kPieceBytes, size_ - offset));
  }

 private:
  std::size_t size_;
  std::string cycle_;
  BlobId id_;
};

class Streams {
 public:
  explicit Streams(client::Connection connection)
      : connection_(std::move(connection)), stub_(connection_.channel()) {}

  Result<> Write(const Contents& contents, bool in_zstd) {
    grpc::ClientContext context;
    connection_.Authorize(context);
    bs::WriteResponse response;
    const auto stream = stub_.Write(&context, &response);
    std::optional<blobs::Compressor> compressor;
    if (in_zstd) compressor.emplace();
    bs::WriteRequest request;
    request.set_resource_name("uploads/bench/" + NameOf(contents.id(), in_zstd));
    for (std::int64_t at = 0; at < contents.id().size; request.clear_resource_name()) {
      const std::string_view piece = contents.PieceAt(at);
      at += std::ssize(piece);
      const bool is_last = at == contents.id().size;
      request.set_write_offset(request.write_offset() + std::ssize(request.data()));
      request.set_data(compressor ? compressor->Add(piece, is_last) : std::string(piece));
      request.set_finish_write(is_last);
      if (!stream->Write(request)) break;
    }
    stream->WritesDone();
    return Check(stream->Finish(), context);
  }

  Result<> Read(const BlobId& id, bool in_zstd) {
    grpc::ClientContext context;
    connection_.Authorize(context);
    bs::ReadRequest request;
    request.set_resource_name(NameOf(id, in_zstd));
    const auto stream = stub_.Read(&context, request);
    blobs::Decompressor decompressor;
    blobs::Digester digester;
    const auto take = [&](std::string_view plain) {
      digester.Add(plain);
      return Result<>();
    };
    for (bs::ReadResponse response; stream->Read(&response);) {
      MUSTER_TRY(in_zstd ? decompressor.Add(response.data(), take) : take(response.data()));
    }
    MUSTER_TRY(Check(stream->Finish(), context));
    if (digester.Finish() != id.hash) return Fail(Code::kDamaged, "the blob came back changed");
    return {};
  }

 private:
  static std::string NameOf(const BlobId& id, bool in_zstd) {
    return (in_zstd ? "compressed-blobs/zstd/" : "blobs/") + id.ToString();
  }
  [[nodiscard]] Result<> Check(const grpc::Status& status,
                               const grpc::ClientContext& context) const {
    if (!status.ok()) return std::unexpected(connection_.Explain(status, context));
    return {};
  }

  const client::Connection connection_;
  bs::ByteStream::Stub stub_;
};

// `field` is one of /proc's, such as "VmRSS:".
Result<double> MebibytesOf(pid_t process, std::string_view field) {
  MUSTER_ASSIGN(const std::string status, ReadFile(fmt::format("/proc/{}/status", process)));
  const std::size_t at = status.find(field);
  if (at == std::string::npos) return Fail(Code::kUnavailable, "the server has ended");
  return std::stod(status.substr(at + field.size())) / 1024;
}

Result<double> WritesPerSecond(Streams& streams, std::uint32_t count, unsigned writers,
                               unsigned first_seed) {
  std::vector<Contents> all;
  all.reserve(count);
  for (unsigned i = 0; i < count; ++i) all.emplace_back(kTinyBytes, first_seed + i);
  std::atomic<std::size_t> next = 0;
  const auto write_some = [&]() -> Result<> {
    for (std::size_t i = next++; i < all.size(); i = next++) {
      MUSTER_TRY(streams.Write(all[i], /*in_zstd=*/false));
    }
    return {};
  };
  const Stopwatch stopwatch;
  std::vector<std::future<Result<>>> running(writers);
  for (auto& each : running) each = std::async(std::launch::async, write_some);
  for (auto& each : running) {
    MUSTER_TRY(each.get());
  }
  return count / stopwatch.seconds();
}

}  // namespace

Result<std::string> MeasureBlob(const ScratchPool& pool, std::uint32_t mebibytes) {
  MUSTER_ASSIGN(client::Connection connection, client::Connection::Open({}));
  Streams streams(std::move(connection));
  MUSTER_ASSIGN(const double at_rest, MebibytesOf(pool.server(), "VmRSS:"));
  std::string figures;
  for (const bool in_zstd : {false, true}) {
    const Contents contents(mebibytes * kMiB, in_zstd ? 1 : 2);
    const Stopwatch stopwatch;
    MUSTER_TRY(streams.Write(contents, in_zstd));
    const double up = stopwatch.seconds();
    MUSTER_TRY(streams.Read(contents.id(), in_zstd));
    const double down = stopwatch.seconds() - up;
    figures += fmt::format(R"("{0}up_mib_per_s": {1:.0f}, "{0}down_mib_per_s": {2:.0f}, )",
                           in_zstd ? "zstd_" : "", mebibytes / up, mebibytes / down);
  }
  MUSTER_ASSIGN(const double peak, MebibytesOf(pool.server(), "VmHWM:"));
  return figures + fmt::format(R"("extra_server_mib": {:.1f})", peak - at_rest);
}

Result<std::string> MeasureWrites(const ScratchPool& /*pool*/, std::uint32_t count) {
  MUSTER_ASSIGN(client::Connection connection, client::Connection::Open({}));
  Streams streams(std::move(connection));
  MUSTER_ASSIGN(const double together, WritesPerSecond(streams, count, kWriters, 0));
  MUSTER_ASSIGN(const double alone, WritesPerSecond(streams, (count / 10) + 1, 1, count));
  return fmt::format(R"("writes_per_s": {:.0f}, "lone_writes_per_s": {:.0f})", together, alone);
}

}  // namespace muster::bench
