#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/rows.h"

// Records as the bytes of a column: a message of records.proto, then a checksum. A database checks
// the structure of its pages, but not what is in them.
namespace muster::store {

std::string Encode(const JobInfo& info);
std::string Encode(const core::JobRecord& record);
std::string Encode(const core::Policy& policy);
std::string Encode(const Spec& spec);
std::string Encode(const std::vector<std::string>& inputs);
std::string Encode(std::span<const core::TaskEvent> events);
std::string Encode(const core::WorkerRecord& record);
std::string Encode(const std::vector<core::Cordon>& cordons);
std::string Encode(const core::DeploymentRecord& record);
std::string Encode(const core::VersionRecord& record);
std::string Encode(const core::FleetRecord& record);
std::string Encode(const core::MemberRecord& record);
std::string Encode(const TokenRow& token);
std::string Encode(const JournalEntry& entry);
std::string Encode(const core::TreeRecord& tree);
std::string Encode(const core::TreeChange& change);

// Each returns false if the bytes are damaged. A job's id is not part of its body.
bool Decode(std::string_view bytes, JobInfo& info);
bool Decode(std::string_view bytes, core::JobRecord& record);
bool Decode(std::string_view bytes, core::Policy& policy);
bool Decode(std::string_view bytes, Spec& spec);
bool Decode(std::string_view bytes, std::vector<std::string>& inputs);
bool Decode(std::string_view bytes, std::vector<core::TaskEvent>& events);
bool Decode(std::string_view bytes, core::WorkerRecord& record);
bool Decode(std::string_view bytes, std::vector<core::Cordon>& cordons);
bool Decode(std::string_view bytes, core::DeploymentRecord& record);
bool Decode(std::string_view bytes, core::VersionRecord& record);
bool Decode(std::string_view bytes, core::FleetRecord& record);
bool Decode(std::string_view bytes, core::MemberRecord& record);
bool Decode(std::string_view bytes, TokenRow& token);
bool Decode(std::string_view bytes, JournalEntry& entry);  // Less what has columns of its own.
bool Decode(std::string_view bytes, core::TreeRecord& tree);
bool Decode(std::string_view bytes, core::TreeChange& change);

}  // namespace muster::store
