#include "config/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "config/bounds.h"

namespace muster::config {
namespace {

// Thrown through yaml-cpp, which has no other way for a handler to stop it.
struct Refusal {
  int line;
  std::string message;
};

int LineInFile(Origin origin, int index) {
  return origin.first_line + (origin.keeps_lines ? std::max(index, 0) : 0);
}

// A map's own keys win, and then those of the earlier source.
void ResolveMerges(Element& map) {
  std::vector<Value> sources;
  std::erase_if(map.children, [&](const Value& entry) {
    if (entry.key != "<<") return false;
    if (entry && entry.node->kind == Element::Kind::kList) {
      sources.insert(sources.end(), entry.node->children.begin(), entry.node->children.end());
    } else {
      sources.push_back(entry);
    }
    return true;
  });
  if (sources.empty()) return;
  std::set<std::string_view> taken;
  for (const Value& entry : map.children) taken.insert(entry.key);
  for (const Value& source : sources) {
    if (!source || source.node->kind != Element::Kind::kMap) {
      throw Refusal{source.line, "only mappings can be merged; write <<: *anchor"};
    }
    for (const Value& entry : source.node->children) {
      if (!taken.contains(entry.key)) map.children.push_back(entry);
    }
    for (const Value& entry : source.node->children) taken.insert(entry.key);
  }
}

// Works from events, since yaml-cpp's own nodes allow cycles and do not say what an alias costs.
class Builder final : public YAML::EventHandler {
 public:
  Builder(std::string_view text, Origin origin, Document& document)
      : text_(text), origin_(origin), document_(document), line_(origin.first_line) {}

  // Of the latest event.
  [[nodiscard]] int line() const { return line_; }

  void OnDocumentStart(const YAML::Mark& mark) override { MoveTo(mark); }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    MoveTo(mark);
    Spend(1);
    Finish({.node = nullptr, .cost = 1}, anchor, line_);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    MoveTo(mark);
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) {
      throw Refusal{line_, "this alias is inside its own anchor; write the value out instead"};
    }
    Spend(target->second.cost);
    Finish(target->second, YAML::NullAnchor, line_);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Element& node = Add(Element::Kind::kScalar, mark);
    node.text = text;
    if (tag == "!") {
      const bool is_literal =
          static_cast<std::size_t>(mark.pos) < text_.size() && text_[mark.pos] == '|';
      node.style = is_literal ? Element::Style::kLiteralBlock : Element::Style::kQuoted;
    }
    const std::size_t cost = 1 + text.size() / kBytesPerNode;
    Spend(cost);
    Finish({.node = &node, .cost = cost}, anchor, line_);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Element::Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Element::Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Finished {
    const Element* node;
    std::size_t cost;
  };
  struct Unfinished {
    Element* node;
    YAML::anchor_t anchor;
    std::size_t spent_before;
    bool awaits_value = false;
  };

  void MoveTo(const YAML::Mark& mark) { line_ = LineInFile(origin_, mark.line); }

  void Spend(std::size_t cost) {
    spent_ += cost;
    if (spent_ <= kMaxNodes) return;
    throw Refusal{line_, fmt::format("with its aliases expanded, the file has more than {} "
                                     "values; repeat less, or use child templates",
                                     kMaxNodes)};
  }

  Element& Add(Element::Kind kind, const YAML::Mark& mark) {
    MoveTo(mark);
    return document_.nodes.emplace_back(Element{.kind = kind, .line = line_});
  }

  void Open(Element::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({.node = &Add(kind, mark), .anchor = anchor, .spent_before = spent_});
    Spend(1);
    if (open_.size() <= kMaxYamlDepth) return;
    throw Refusal{line_, fmt::format("the YAML is nested more than {} deep; queues may nest {} "
                                     "deep, and a rule may have {} parents",
                                     kMaxYamlDepth, kMaxQueueDepth, kMaxParentRules)};
  }

  void Close() {
    const Unfinished closed = open_.back();
    open_.pop_back();
    if (closed.node->kind == Element::Kind::kMap) ResolveMerges(*closed.node);
    Finish({.node = closed.node, .cost = spent_ - closed.spent_before}, closed.anchor,
           closed.node->line);
  }

  void Finish(Finished finished, YAML::anchor_t anchor, int line) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = finished;
    const Element* node = finished.node;
    if (open_.empty()) {
      document_.root = {.node = node, .line = line};
      return;
    }
    Unfinished& parent = open_.back();
    std::vector<Value>& siblings = parent.node->children;
    if (parent.node->kind == Element::Kind::kList) {
      siblings.push_back({.node = node, .line = line});
    } else if (std::exchange(parent.awaits_value, !parent.awaits_value)) {
      siblings.back().node = node;
    } else if (node != nullptr && node->kind == Element::Kind::kScalar) {
      siblings.push_back({.line = line, .key = node->text});
    } else {
      throw Refusal{line, "a key must be plain text; look for a stray colon or {{ template }}"};
    }
  }

  std::string_view text_;
  Origin origin_;
  Document& document_;
  int line_;
  std::size_t spent_ = 0;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, Finished> anchors_;
};

// Removes what editors add, keeping every line's number.
std::string Normalize(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string clean;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
    if (line.find_first_not_of(" \t") != std::string_view::npos) clean += line;
    clean += '\n';
  }
  // yaml-cpp overlooks an unclosed quote if the text ends in a newline.
  return clean + '#';
}

// The index of the first line, up to `last`, that is indented with a tab.
std::optional<int> FindTab(std::string_view text, int last) {
  for (int index = 0; index <= last && !text.empty(); ++index) {
    if (text.substr(0, text.find_first_not_of(" \t-")).contains('\t')) return index;
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return std::nullopt;
}

Refusal Explain(const YAML::Exception& error, std::string_view text, Origin origin,
                int last_good_line) {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return {last_good_line, "a quote at or after this line is never closed; close it"};
  }
  if (const auto index = FindTab(text, error.mark.line)) {
    return {LineInFile(origin, *index), "YAML cannot be indented with tabs; use spaces throughout"};
  }
  const int last = static_cast<int>(std::ranges::count(text, '\n')) - 1;
  const bool is_alias = error.msg.contains("alias") || error.msg.contains("anchor");
  return {LineInFile(origin, std::min(error.mark.line, last)),
          fmt::format("this is not well-formed YAML ({}); {}", Printable(error.msg),
                      is_alias ? "put a * in quotes, or define the anchor before its alias"
                               : "check the indentation, colons and brackets here and above")};
}

void WarnOfNextDocument(YAML::Parser& parser, std::string_view text, Origin origin,
                        const Report& report) {
  Document next;
  Builder builder(text, origin, next);
  const auto warn = [&](int line) {
    report.Warn(line, "only the first YAML document is read; remove the rest, or put it elsewhere");
  };
  try {
    if (parser.HandleNextDocument(builder) && next.root) warn(next.root.line);
  } catch (const YAML::Exception& error) {
    warn(LineInFile(origin, error.mark.line));
  } catch (const Refusal& refusal) {
    warn(refusal.line);
  }
}

}  // namespace

std::optional<Document> LoadDocument(std::string_view text, Origin origin, const Report& report) {
  if (text.contains('\0')) {
    report.Error(origin.first_line, "the file has zero bytes in it; save it as plain UTF-8 text");
    return std::nullopt;
  }
  const std::string clean = Normalize(text);
  std::istringstream stream(clean);
  std::optional<Document> document(std::in_place);
  Builder builder(clean, origin, *document);
  try {
    YAML::Parser parser(stream);
    document->is_blank = !parser.HandleNextDocument(builder);
    WarnOfNextDocument(parser, clean, origin, report);
  } catch (const YAML::Exception& error) {
    const Refusal refusal = Explain(error, clean, origin, builder.line());
    report.Error(refusal.line, "{}", refusal.message);
    document.reset();
  } catch (const Refusal& refusal) {
    report.Error(refusal.line, "{}", refusal.message);
    document.reset();
  }
  return document;
}

}  // namespace muster::config
