#include "server/workers/order_writer.h"

#include <bit>

#include "base/limits.h"
#include "server/api/convert.h"
#include "server/api/lookup.h"
#include "server/workers/addresses.h"

namespace muster::server {
namespace {

constexpr std::size_t kEntryOverhead = 256;
constexpr std::size_t kGrantOverhead = 32;

std::size_t SizeOf(const std::vector<std::string>& strings) {
  std::size_t bytes = kEntryOverhead;
  for (const std::string& text : strings) bytes += sizeof(std::string) + text.size();
  return bytes;
}

bool Holds(const store::InputChunk* chunk, JobId job, TaskIndex task) {
  return chunk != nullptr && chunk->job == job && task >= chunk->first &&
         task - chunk->first < chunk->inputs.size();
}

void WriteIds(const std::vector<AttemptId>& ids,
              google::protobuf::RepeatedField<std::uint64_t>& wire) {
  for (const AttemptId id : ids) wire.Add(Number(id));
}

void WriteCards(CardSet cards, v1::Grant& wire) {
  for (; cards != 0; cards &= cards - 1) wire.add_cards(std::countr_zero(cards));
}

void WriteRendezvous(const core::Rendezvous& gang, v1::Rendezvous& wire) {
  for (std::string& peer : ReachableByAll(gang.peers)) wire.add_peers(std::move(peer));
  wire.set_port(gang.port);
}

}  // namespace

GroupSpec OrderWriter::Remember(Key group, std::uint32_t first_task, const store::Spec& spec) {
  if (!last_spec_ || *last_spec_ != spec) last_spec_ = std::make_shared<const store::Spec>(spec);
  GroupSpec known{.key = group, .first_task = first_task, .spec = last_spec_};
  specs_.Put(group, known, SizeOf(spec.argv) + SizeOf(spec.env));
  return known;
}

void OrderWriter::Remember(const std::shared_ptr<const store::InputChunk>& chunk) {
  inputs_.Put({chunk->job, chunk->first}, chunk, SizeOf(chunk->inputs));
}

void OrderWriter::Learn(const store::Writes& writes) {
  for (const auto& [id, job] : writes.new_jobs) {
    for (const auto& [first, spec] : job.specs) Remember({id, first}, job.info.first_task, spec);
  }
  for (const auto& chunk : writes.inputs) Remember(chunk);
  for (const core::JobChange& change : writes.changes.jobs) {
    if (change.record.phase == core::Phase::kLive) continue;
    const Key first(change.record.id, 0);
    const Key end(change.record.id, change.record.tasks);
    specs_.Drop(first, end);
    inputs_.Drop(first, end);
  }
}

Result<GroupSpec> OrderWriter::SpecOf(Key group) {
  if (const GroupSpec* known = specs_.AtOrBefore(group); known != nullptr && known->key == group)
    return *known;
  MUSTER_ASSIGN(const store::JobRow job, FindJob(store_, group.first));
  MUSTER_ASSIGN(const store::GroupRow row, store_.ReadGroup(group.first, group.second));
  return Remember(group, job.info.first_task, row.spec);
}

Result<std::shared_ptr<const store::InputChunk>> OrderWriter::ChunkOf(Key task) {
  const auto* known = inputs_.AtOrBefore(task);
  if (known != nullptr && Holds(known->get(), task.first, task.second)) return *known;
  MUSTER_ASSIGN(store::InputChunk read, store_.ReadInputs(task.first, task.second));
  auto chunk = std::make_shared<const store::InputChunk>(std::move(read));
  Remember(chunk);
  return chunk;
}

void OrderWriter::Begin(const core::Assignment& assignment, const GroupSpec& group, Page& page,
                        v1::Assignment& wire) {
  wire.set_job(Number(assignment.job));
  wire.set_prefetched(assignment.prefetched);
  page.bytes += kGrantOverhead;
  if (!assignment.gang && page.policy == assignment.policy.get() && page.spec == group.spec) return;
  ToWire(*assignment.policy, *group.spec, *wire.mutable_spec());
  if (assignment.gang) WriteRendezvous(*assignment.gang, *wire.mutable_gang());
  page.bytes += wire.ByteSizeLong();
  page.policy = page.remembers_spec && !assignment.gang ? assignment.policy.get() : nullptr;
  page.spec = group.spec;
}

Result<> OrderWriter::Append(const core::Assignment& assignment, Written& written, Page& page) {
  const auto set_aside = [&](const core::Grant& grant, const Error& error) -> Result<> {
    if (error.code == Code::kUnavailable) return std::unexpected(error);
    written.unsent.push_back({.job = assignment.job, .grant = grant, .why = error.message});
    return {};
  };
  const auto spec = SpecOf({assignment.job, assignment.group});
  std::shared_ptr<const store::InputChunk> chunk;
  v1::Assignment* wire = nullptr;
  for (const core::Grant& grant : assignment.grants) {
    if (!spec) {
      MUSTER_TRY(set_aside(grant, spec.error()));
      continue;
    }
    const GroupSpec& group = *spec;
    if (group.spec->has_inputs && !Holds(chunk.get(), assignment.job, grant.task)) {
      const auto found = ChunkOf({assignment.job, grant.task});
      if (!found) {
        MUSTER_TRY(set_aside(grant, found.error()));
        continue;
      }
      chunk = *found;
    }
    if (page.bytes >= kFullMessageBytes) {
      written.messages.emplace_back();
      page = {.remembers_spec = page.remembers_spec};
      wire = nullptr;
    }
    if (wire == nullptr) {
      wire = written.messages.back().add_assignments();
      Begin(assignment, group, page, *wire);
    }
    v1::Grant& out = *wire->add_grants();
    out.set_attempt(Number(grant.attempt));
    out.set_task(std::uint64_t{group.first_task} + grant.task);
    out.set_start(grant.start);
    WriteCards(grant.cards, out);
    if (assignment.gang) out.set_rank(grant.task);
    if (chunk) out.set_input(chunk->inputs[grant.task - chunk->first]);
    page.bytes += kGrantOverhead + out.input().size() + out.cards_size();
  }
  return {};
}

Result<OrderWriter::Written> OrderWriter::Write(const core::Orders& orders, bool remembers_spec) {
  Written written;
  v1::ServerMessage& first = written.messages.emplace_back();
  first.set_acknowledged(orders.acknowledged);
  first.set_lease_ms(ToMillis(orders.lease.value_or(Duration(0))));
  // These go no later than the acknowledgement, which lets the worker start tasks again.
  WriteIds(orders.abandon, *first.mutable_abandon());
  WriteIds(orders.stop, *first.mutable_stop());

  Page page{.remembers_spec = remembers_spec};
  for (const core::Assignment& assignment : orders.assignments) {
    MUSTER_TRY(Append(assignment, written, page));
  }
  WriteIds(orders.recall, *written.messages.back().mutable_recall());
  return written;
}

}  // namespace muster::server
