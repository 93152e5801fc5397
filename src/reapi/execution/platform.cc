#include "reapi/execution/platform.h"

#include <algorithm>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"

namespace muster::reapi {
namespace {

constexpr std::size_t kMaxPlatformBytes = 64 * kKiB;

#ifdef __aarch64__
constexpr std::string_view kOwnIsa = "arm-a64";
#else
constexpr std::string_view kOwnIsa = "x86-64";
#endif

bool IsAnyOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

Result<bool> ParseSwitch(const std::string& text) {
  if (bool on = false; absl::SimpleAtob(text, &on)) return on;
  return Fail(Code::kInvalid, "write true or false");
}

class Reader {
 public:
  Reader(const core::Labels& label_defaults, v1::SubmitRequest& request, v1::Action& action)
      : label_defaults_(label_defaults),
        request_(request),
        resources_(*request.mutable_spec()->mutable_resources()),
        action_(action) {}

  Result<> Read(const std::string& written, const std::string& value) {
    const std::string name = absl::AsciiStrToLower(written);
    const std::string after_colon = written.substr(written.find(':') + 1);
    if (name.starts_with("env-var:")) return Define(after_colon, value);
    // An empty value is how a target takes back what its platform has set.
    if (value.empty() || name == "cache-silo-key") return {};
    if (name == "env-vars") return DefineAll(value);
    if (name.starts_with("resource:")) {
      MUSTER_ASSIGN((*resources_.mutable_named())[after_colon], ParseCount(value));
      return {};
    }
    if (IsAnyOf(name, {"cores", "min-cores", "max-cores", "estimatedcpu"}))
      return ReadCores(name, value);
    if (IsAnyOf(name, {"min-mem", "max-mem", "estimatedmemory"})) return ReadMemory(name, value);
    if (IsAnyOf(name, {"linux-sandbox", "block-network", "tmpfs", "as-nobody"}))
      return ReadIsolation(name, value);

    if (name == "gpu" && absl::ascii_isdigit(value.front())) {
      MUSTER_ASSIGN(const std::int64_t millis, ParseGpuMillis(value));
      resources_.set_gpu_millis(millis);
    } else if (name == "dockernetwork") {
      action_.set_network(value != "off");
    } else if (name == "choose-queue") {
      request_.set_queue(value);
    } else if (name == "deployment") {
      const std::size_t colon = value.find(':');
      request_.mutable_routing()->set_deployment(value.substr(0, colon));
      if (colon != std::string::npos)
        request_.mutable_routing()->set_version(value.substr(colon + 1));
    } else {
      Want(name, absl::AsciiStrToLower(value));
    }
    return {};
  }

  void Finish() {
    if (resources_.memory_bytes() == 0) resources_.set_memory_bytes(action_.memory_limit_bytes());
  }

 private:
  // Nothing limits a task's CPU, so its most is only checked.
  Result<> ReadCores(const std::string& name, const std::string& value) {
    if (value == "0") return {};
    MUSTER_ASSIGN(const std::int64_t millis, ParseCpuMillis(value));
    if (name != "max-cores") resources_.set_cpu_millis(std::max(resources_.cpu_millis(), millis));
    return {};
  }

  Result<> ReadMemory(const std::string& name, const std::string& value) {
    MUSTER_ASSIGN(const std::int64_t bytes, ParseBytes(value));
    name == "max-mem" ? action_.set_memory_limit_bytes(bytes) : resources_.set_memory_bytes(bytes);
    return {};
  }

  Result<> ReadIsolation(const std::string& name, const std::string& value) {
    MUSTER_ASSIGN(const bool on, ParseSwitch(value));
    if (on) Want("sandbox", "true");
    if (name == "block-network") action_.set_network(!on);
    return {};
  }

  Result<> Define(const std::string& name, const std::string& value) {
    if (name.empty() || name.contains('=') || (name + value).contains('\0'))
      return Fail(Code::kInvalid, "a variable needs a name with no =, and can hold no NUL byte");
    action_.add_env(name + "=" + value);
    return {};
  }

  Result<> DefineAll(const std::string& json) {
    google::protobuf::Struct object;
    const auto is_text = [](const auto& field) { return field.second.has_string_value(); };
    if (!google::protobuf::util::JsonStringToMessage(json, &object).ok() ||
        !std::all_of(object.fields().begin(), object.fields().end(), is_text)) {
      return Fail(Code::kInvalid, R"(write a JSON object of strings, such as {"A": "1"})");
    }
    for (const auto& [name, value] : std::map<std::string, google::protobuf::Value>(
             object.fields().begin(), object.fields().end())) {
      MUSTER_TRY(Define(name, value.string_value()));
    }
    return {};
  }

  void Want(std::string label, std::string value) {
    // A worker has one architecture, and any number of extensions to it.
    const bool is_extension = (value.starts_with("x86-") || value.starts_with("arm-")) &&
                              !IsAnyOf(value, {"x86-32", "x86-64", "arm-a32", "arm-a64"});
    if (label == "isa" && is_extension) label = std::exchange(value, "true");
    // Workers are taken to be like the server, unless --label-default says that the pool is mixed.
    const bool is_own =
        (label == "osfamily" && value == "linux") || (label == "isa" && value == kOwnIsa);
    if (is_own && !label_defaults_.contains(label)) return;
    std::string& choices =
        (*request_.mutable_spec()->mutable_constraints()->mutable_where())[label];
    if (choices != value) choices += choices.empty() ? value : "|" + value;
  }

  const core::Labels& label_defaults_;
  v1::SubmitRequest& request_;
  v1::Resources& resources_;
  v1::Action& action_;
};

}  // namespace

Result<> ReadPlatform(const re::Platform& platform, const core::Labels& label_defaults,
                      v1::SubmitRequest& request, v1::Action& action) {
  if (const std::size_t bytes = platform.ByteSizeLong(); bytes > kMaxPlatformBytes) {
    return Fail(Code::kInvalid, "the platform's properties have {} bytes; shorten them to {}",
                bytes, kMaxPlatformBytes);
  }
  Reader reader(label_defaults, request, action);
  for (const re::Platform::Property& property : platform.properties()) {
    if (const Result<> read = reader.Read(property.name(), property.value()); !read) {
      return Fail(Code::kInvalid, "the platform property {}: {}", Printable(property.name()),
                  read.error().message);
    }
  }
  reader.Finish();
  return {};
}

}  // namespace muster::reapi
