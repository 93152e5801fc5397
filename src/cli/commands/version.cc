#include "cli/commands/commands.h"
#include "cli/context.h"

namespace muster::cli {

Command VersionCommand() {
  return {.name = "version",
          .summary = "Print this program's version",
          .examples = "muster --version",
          .action = [](const Context& context) {
            return context.Answer(Json::Object({{"version", MUSTER_VERSION}}),
                                  "muster " MUSTER_VERSION);
          }};
}

}  // namespace muster::cli
