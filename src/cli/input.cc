#include "cli/input.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/file.h"
#include "base/limits.h"
#include "base/words.h"
#include "cli/console.h"
#include "client/text.h"

namespace muster::cli {

std::string InputName(const std::string& path) { return path == "-" ? "stdin" : Printable(path); }

Result<std::string> ReadInput(const std::string& path, std::size_t max_bytes,
                              std::string_view kind) {
  Fd file;
  if (path != "-") {
    MUSTER_ASSIGN(file, OpenFile(path, O_RDONLY));
  }
  std::string text;
  std::array<char, 64 * kKiB> buffer;
  while (text.size() <= max_bytes) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::read(file ? file.get() : STDIN_FILENO, buffer.data(), buffer.size()));
    if (count < 0) return FailErrno("read " + InputName(path));
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
  return Fail(Code::kInvalid, "{} is over {} MiB, which is too big for {}", InputName(path),
              max_bytes / kMiB, kind);
}

Result<std::string> ReadQueueFile(const std::string& path) {
  return ReadInput(path, kMaxMessageBytes - kFullMessageBytes, "a queue file");
}

int RefuseFile(const Context& context, const std::string& path,
               const std::vector<config::Finding>& errors) {
  const std::string file_name = InputName(path);
  std::string message = fmt::format("{} has {}", file_name, Counted(errors.size(), "error"));
  for (const config::Finding& error : errors) message += '\n' + config::Describe(file_name, error);
  const auto to_json = [&](const config::Finding& error) {
    return Json::Object({{"file", file_name},
                         {"line", error.line},
                         {"queue", error.queue},
                         {"message", error.message}});
  };
  return context.Report({.code = Code::kInvalid, .message = message}, kExitFailed,
                        {{"errors", Json::Array(errors, to_json)}});
}

void RemarkOnFile(const std::string& path, const std::vector<config::Finding>& warnings) {
  for (const config::Finding& warning : warnings) {
    Remark("warning: {}", config::Describe(InputName(path), warning));
  }
}

}  // namespace muster::cli
