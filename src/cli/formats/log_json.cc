#include "cli/formats/log_json.h"

#include <utility>

#include "cli/formats/json.h"
#include "client/text.h"

namespace muster::cli {

std::string LogJson::Add(const v1::LogChunk& chunk) {
  const bool same_attempt =
      chunk.next().task() == place_.task() && chunk.next().attempt() == place_.attempt();
  const std::string earlier = same_attempt ? "" : Finish();
  place_ = chunk.next();

  const bool is_stderr = chunk.stream() == v1::OUTPUT_STREAM_STDERR;
  std::string& held = is_stderr ? held_stderr_ : held_stdout_;
  std::string data = held + chunk.data();
  held = data.substr(data.size() - UnfinishedCharacter(data));
  data.resize(data.size() - held.size());
  return earlier + Line(is_stderr ? "stderr" : "stdout", data);
}

std::string LogJson::Finish() {
  return Line("stdout", std::exchange(held_stdout_, "")) +
         Line("stderr", std::exchange(held_stderr_, ""));
}

std::string LogJson::Line(const char* stream, const std::string& data) const {
  if (data.empty()) return "";
  return Json::Object({{"task", place_.task()}, {"attempt", place_.attempt()}, {"stream", stream}})
      .AddBytes("data", data)
      .Line();
}

}  // namespace muster::cli
