#include "cli/context.h"

#include <csignal>
#include <tuple>

#include "base/units.h"
#include "cli/console.h"
#include "cli/formats/fields.h"
#include "client/outcome.h"

namespace muster::cli {
namespace {

std::string WithAdvice(const Error& error) {
  if (error.code == Code::kUnavailable) {
    return error.message +
           "\nIf none is running, start one with `muster up`. --server names another, "
           "and one that uses TLS needs --tls-ca.";
  }
  if (error.retry_after.count() > 0) {
    return fmt::format("{}\nTry again in {}.", error.message, FormatDuration(error.retry_after));
  }
  return error.message;
}

}  // namespace

Result<int> Context::Answer(const Json& object, const std::string& sentence) const {
  MUSTER_TRY(Print(json ? object.Line() : sentence + '\n'));
  return kExitDone;
}

int Context::Report(const Error& error, int usual,
                    std::initializer_list<Json::Field> details) const {
  if (IsClosedPipe(error)) return ExitCodeForSignal(SIGPIPE);
  const std::string message = WithAdvice(error);
  RemarkOnError(message);
  if (json) {
    const double retry_after = InSeconds(error.retry_after);
    Json object = Json::Object({{"error", message},
                                {"code", NameOf(error.code)},
                                {"retry_after_seconds", UnlessZero(retry_after)}});
    for (const auto& [name, value] : details) object.Add(name, value);
    std::ignore = Print(object.Line());
  }
  return error.code == Code::kExhausted ? kExitTryLater : usual;
}

}  // namespace muster::cli
