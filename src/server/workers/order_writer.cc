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

void OrderWriter::Remember(const std::shared_ptr<const GroupSpec>& spec) {
  const auto& [key, first_task, body] = *spec;
  specs_.Put(key, spec, SizeOf(body.argv) + SizeOf(body.env));
}

void OrderWriter::Remember(const std::shared_ptr<const store::InputChunk>& chunk) {
  inputs_.Put({chunk->job, chunk->first}, chunk, SizeOf(chunk->inputs));
}

void OrderWriter::Learn(const store::Writes& writes) {
  for (const auto& [id, job] : writes.new_jobs) {
    for (const auto& [first, spec] : job.specs) {
      Remember(std::make_shared<const GroupSpec>(Key(id, first), job.info.first_task, spec));
    }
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

Result<std::shared_ptr<const OrderWriter::GroupSpec>> OrderWriter::SpecOf(Key group) {
  std::shared_ptr<const GroupSpec> spec = specs_.AtOrBefore(group);
  if (spec && spec->key == group) return spec;
  MUSTER_ASSIGN(const store::JobRow job, FindJob(store_, group.first));
  MUSTER_ASSIGN(store::GroupRow row, store_.ReadGroup(group.first, group.second));
  spec = std::make_shared<const GroupSpec>(group, job.info.first_task, std::move(row.spec));
  Remember(spec);
  return spec;
}

Result<std::shared_ptr<const store::InputChunk>> OrderWriter::ChunkOf(Key task) {
  std::shared_ptr<const store::InputChunk> chunk = inputs_.AtOrBefore(task);
  if (Holds(chunk.get(), task.first, task.second)) return chunk;
  MUSTER_ASSIGN(store::InputChunk read, store_.ReadInputs(task.first, task.second));
  chunk = std::make_shared<const store::InputChunk>(std::move(read));
  Remember(chunk);
  return chunk;
}

// `bytes` is the size so far of the last message.
Result<> OrderWriter::Append(const core::Assignment& assignment, Written& written,
                             std::size_t& bytes) {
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
    const GroupSpec& group = **spec;
    if (group.spec.has_inputs && !Holds(chunk.get(), assignment.job, grant.task)) {
      const auto found = ChunkOf({assignment.job, grant.task});
      if (!found) {
        MUSTER_TRY(set_aside(grant, found.error()));
        continue;
      }
      chunk = *found;
    }
    if (bytes >= kFullMessageBytes) {
      written.messages.emplace_back();
      bytes = 0;
      wire = nullptr;
    }
    if (wire == nullptr) {
      wire = written.messages.back().add_assignments();
      wire->set_job(Number(assignment.job));
      wire->set_prefetched(assignment.prefetched);
      ToWire(*assignment.policy, group.spec, *wire->mutable_spec());
      if (assignment.gang) WriteRendezvous(*assignment.gang, *wire->mutable_gang());
      bytes += wire->ByteSizeLong();
    }
    v1::Grant& out = *wire->add_grants();
    out.set_attempt(Number(grant.attempt));
    out.set_task(std::uint64_t{group.first_task} + grant.task);
    out.set_start(grant.start);
    WriteCards(grant.cards, out);
    if (assignment.gang) out.set_rank(grant.task);
    if (chunk) out.set_input(chunk->inputs[grant.task - chunk->first]);
    bytes += kGrantOverhead + out.input().size() + out.cards_size();
  }
  return {};
}

Result<OrderWriter::Written> OrderWriter::Write(const core::Orders& orders) {
  Written written;
  v1::ServerMessage& first = written.messages.emplace_back();
  first.set_acknowledged(orders.acknowledged);
  first.set_lease_ms(ToMillis(orders.lease.value_or(Duration(0))));
  // These go no later than the acknowledgement, which lets the worker start tasks again.
  WriteIds(orders.abandon, *first.mutable_abandon());
  WriteIds(orders.stop, *first.mutable_stop());

  std::size_t bytes = 0;
  for (const core::Assignment& assignment : orders.assignments) {
    MUSTER_TRY(Append(assignment, written, bytes));
  }
  WriteIds(orders.recall, *written.messages.back().mutable_recall());
  return written;
}

}  // namespace muster::server
