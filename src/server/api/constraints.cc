#include "server/api/constraints.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "server/api/validate.h"

namespace muster::server {
namespace {

// "A100 | H100"
Result<std::set<std::string>> ReadChoices(const std::string& key, const std::string& text) {
  std::set<std::string> choices;
  for (const auto choice : absl::StrSplit(text, '|')) {
    choices.insert(absl::AsciiStrToLower(absl::StripAsciiWhitespace(choice)));
  }
  if (!text.contains('|') || !choices.contains("")) return choices;
  return Fail(Code::kInvalid, "--where {}={} has an empty choice; remove the stray |", key, text);
}

}  // namespace

Result<core::Constraints> ReadConstraints(const v1::Constraints& wire) {
  MUSTER_TRY(CheckText("--size", wire.size()));
  core::Constraints constraints{.size = absl::AsciiStrToLower(wire.size()),
                                .exclusive = wire.exclusive()};
  MUSTER_ASSIGN(const auto labels, ReadLabels("--where label", wire.where()));
  for (const auto& [key, text] : labels) {
    MUSTER_ASSIGN(std::set<std::string> choices, ReadChoices(key, text));
    if (!constraints.where.emplace(absl::AsciiStrToLower(key), std::move(choices)).second) {
      return Fail(Code::kInvalid,
                  "--where names {0} twice, ignoring case; write {0}=A|B for either", key);
    }
  }
  return constraints;
}

Result<core::GangRules> ReadGangRules(const v1::Gang& wire) {
  MUSTER_TRY(CheckText("--same", wire.same()));
  return core::GangRules{.spread = wire.spread(), .same = absl::AsciiStrToLower(wire.same())};
}

}  // namespace muster::server
