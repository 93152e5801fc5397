#pragma once

// A minder is the parent of one worker or script, and outlives the server that started it. It
// keeps the command's log, ends it when told to or when its time is up, and records how it ended.
namespace muster::providers {

// Minders are this same program, so `main` calls this first. In a minder it does not return.
void ServeIfMinder(int argc, char** argv);

}  // namespace muster::providers
