#include <gtest/gtest.h>

#include "providers/local/minder.h"

// Takes the place of GoogleTest's own main.
int main(int argc, char** argv) {
  muster::providers::ServeIfMinder(argc, argv);
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
