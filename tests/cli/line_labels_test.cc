#include "cli/formats/line_labels.h"

#include <gtest/gtest.h>

namespace muster::cli {
namespace {

TEST(LineLabels, LabelsEachLineOnceWhereverItIsCut) {
  const std::string_view data = "one\n\ntwo\nend";
  for (std::size_t cut = 0; cut <= data.size(); ++cut) {
    LineLabels labels;
    std::string text = labels.Add(7, data.substr(0, cut));
    text += labels.Add(7, data.substr(cut));
    text += labels.EndLine();
    EXPECT_EQ(text, "7: one\n7: \n7: two\n7: end\n") << cut;
    EXPECT_EQ(labels.EndLine(), "");
  }
}

}  // namespace
}  // namespace muster::cli
