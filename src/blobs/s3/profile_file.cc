#include "blobs/s3/profile_file.h"

#include <re2/re2.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/file.h"

namespace muster::blobs::s3 {

Result<std::map<std::string, Section>> ReadProfileFile(const std::filesystem::path& file) {
  static const RE2 comment(R"((^|\s)[#;].*)", RE2::Latin1);
  static const RE2 heading(R"(\s*\[\s*(.*?)\s*\])", RE2::Latin1);
  static const RE2 setting(R"((\s*)([\w.-]+)\s*[=:]\s*(.*))", RE2::Latin1);

  std::map<std::string, Section> sections;
  const Result<std::string> text = ReadFile(file);
  if (!text && text.error().code == Code::kNotFound) return sections;
  if (!text) return std::unexpected(text.error());
  if (text->contains('\0'))
    return Fail(Code::kInvalid, "{} is not UTF-8; save it as that", file.string());

  Section* section = nullptr;
  std::string parent;  // The last key, if it had no value.
  std::size_t parent_indent = 0;
  int number = 0;
  const std::string lines =
      absl::StrReplaceAll(absl::StripPrefix(*text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const absl::string_view raw : absl::StrSplit(lines, '\n')) {
    ++number;
    std::string line(raw);
    RE2::Replace(&line, comment, "");
    absl::StripTrailingAsciiWhitespace(&line);
    std::string indent;
    std::string key;
    std::string value;
    if (RE2::FullMatch(line, heading, &key)) {
      absl::RemoveExtraAsciiWhitespace(&key);
      section = &sections[key];
      parent.clear();
    } else if (section != nullptr && RE2::FullMatch(line, setting, &indent, &key, &value)) {
      absl::AsciiStrToLower(&key);
      if (!parent.empty() && indent.size() > parent_indent) {
        key = fmt::format("{}.{}", parent, key);
      } else {
        parent = value.empty() ? key : "";
        parent_indent = indent.size();
      }
      (*section)[key] = value;
    } else if (!line.empty()) {
      return Fail(Code::kInvalid, "{}:{}: expected [PROFILE]{}", file.string(), number,
                  section == nullptr ? ", such as [default]" : " or NAME = VALUE");
    }
  }
  return sections;
}

}  // namespace muster::blobs::s3
