#include <gtest/gtest.h>

#include "worker/process/runner.h"

// Takes the place of GoogleTest's own main.
int main(int argc, char** argv) {
  muster::process::ServeIfGuardian(argc, argv);
  ::testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
