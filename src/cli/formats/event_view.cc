#include "cli/formats/event_view.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include "cli/formats/fields.h"

namespace muster::cli {

Json EventJson(const v1::Event& event) {
  const std::string& subject = v1::Subject_Name(event.subject());
  return Json::Object({{"id", event.id()},
                       {"at", Timestamp(event.at_unix_ms())},
                       {"subject", absl::AsciiStrToLower(absl::StripPrefix(subject, "SUBJECT_"))},
                       {"name", event.name()},
                       {"action", event.action()},
                       {"user", event.user()},
                       {"sentence", event.sentence()}});
}

Row EventHeadings() { return {"TIME", "BY", "EVENT"}; }

// The time is spelled as in a server's log, so that the two can be read side by side.
Row EventRow(const v1::Event& event) {
  return {absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMillis(event.at_unix_ms()),
                           absl::UTCTimeZone()),
          event.user().empty() ? "Muster" : event.user(), event.sentence()};
}

}  // namespace muster::cli
