#include <limits>

#include "base/limits.h"
#include "reapi/storage/handlers.h"

namespace muster::reapi {

Result<> CheckDigestFunction(re::DigestFunction::Value function) {
  if (function == re::DigestFunction::UNKNOWN || function == re::DigestFunction::SHA256) return {};
  return Fail(Code::kInvalid,
              "only SHA-256 digests are served; start Bazel with --digest_function=sha256");
}

Result<re::ServerCapabilities> Handle(const StorageCall& call,
                                      const re::GetCapabilitiesRequest& /*request*/) {
  re::ServerCapabilities all;
  // Bazel 7 refuses a server that does not go back to 2.0.
  all.mutable_low_api_version()->set_major(2);
  all.mutable_high_api_version()->set_major(2);
  all.mutable_high_api_version()->set_minor(3);

  re::CacheCapabilities& cache = *all.mutable_cache_capabilities();
  cache.add_digest_functions(re::DigestFunction::SHA256);
  cache.mutable_action_cache_update_capabilities()->set_update_enabled(call.visitor.writes_cache);
  cache.set_max_batch_total_size_bytes(kMaxBatchBytes);
  cache.set_symlink_absolute_path_strategy(re::SymlinkAbsolutePathStrategy::DISALLOWED);
  cache.add_supported_compressors(re::Compressor::ZSTD);
  cache.add_supported_batch_update_compressors(re::Compressor::ZSTD);
  cache.set_max_cas_blob_size_bytes(call.cache.capacity());

  re::ExecutionCapabilities& execution = *all.mutable_execution_capabilities();
  execution.set_exec_enabled(true);
  execution.set_digest_function(re::DigestFunction::SHA256);
  execution.add_digest_functions(re::DigestFunction::SHA256);
  auto& priorities = *execution.mutable_execution_priority_capabilities()->add_priorities();
  priorities.set_min_priority(std::numeric_limits<std::int32_t>::min());
  priorities.set_max_priority(std::numeric_limits<std::int32_t>::max());
  return all;
}

}  // namespace muster::reapi
