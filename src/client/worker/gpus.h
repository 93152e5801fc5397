#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"

// The machine's GPUs, as nvidia-smi lists them and CUDA names them.
namespace muster::client {

constexpr const char* kVisibleDevices = "CUDA_VISIBLE_DEVICES";

struct Card {
  std::string model;               // As people say it: "H100", "RTX-4090".
  std::vector<std::string> uuids;  // Its own, then those of its MIG instances.
};

// In the order of the PCI bus. There are none if there is no nvidia-smi.
Result<std::vector<Card>> DetectCards(Duration patience);
// From the output of `nvidia-smi -L`.
std::vector<Card> ParseCards(std::string_view listing);

// The entries of a CUDA_VISIBLE_DEVICES.
std::vector<std::string> SplitDevices(std::string_view visible);
// The card of each entry. As for CUDA, the list ends at the first that names none.
std::vector<Card> VisibleCards(const std::vector<Card>& cards, std::string_view visible);

}  // namespace muster::client
