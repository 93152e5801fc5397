// Running a command as another user, which takes root.

#include "worker/process/identity.h"

#include <unistd.h>

#include "process/harness.h"

namespace muster::process {
namespace {

using ::testing::HasSubstr;

MUSTER_TEST_EITHER_WAY(AsAnotherUser);

Identity Stranger() { return {.user = 65534, .group = 65533, .groups = {65531, 65532}}; }

Launch StrangersShell(const std::string& script) {
  Launch launch = Shell(script);
  launch.identity = Stranger();
  return launch;
}

TEST_P(AsAnotherUser, TheChangeIsForOneCommandOnly) {
  if (::geteuid() != 0) GTEST_SKIP() << "needs root";
  EXPECT_EQ(Start(StrangersShell("id -u >/dev/stdout; id -G")).Stdout(),
            "65534\n65533 65531 65532\n");
  EXPECT_EQ(Start(Shell("id -u")).Stdout(), "0\n");
}

TEST_P(AsAnotherUser, TheDirectoryIsEnteredWithTheirRights) {
  if (::geteuid() != 0) GTEST_SKIP() << "needs root";
  const ScratchDirectory scratch;
  std::filesystem::permissions(scratch.path(), std::filesystem::perms::owner_all);
  EXPECT_EQ(CanAccess(Stranger(), scratch.path(), X_OK).value(), false);
  EXPECT_EQ(CanAccess(Stranger(), "/", X_OK).value(), true);

  Launch launch = StrangersShell("true");
  launch.cwd = scratch.path();
  const Exit exit = Start(launch).Wait();
  EXPECT_EQ(exit.cause, Cause::kStartFailed);
  EXPECT_THAT(exit.message, HasSubstr("uid 65534"));
}

}  // namespace
}  // namespace muster::process
