#include "runtime/weight_store.h"

#include "archive/checksum.h"
#include "runtime/memory.h"
#include "runtime/thread_pool.h"

namespace om2::runtime {
namespace {

// Borrowing less than a page saves nothing, and would keep the whole of the lender in memory.
constexpr size_t kSmallestShared = 4096;
constexpr int64_t kBytesHashedPerCycle = 4;

void check_in_parallel(const ArchiveReader& archive, std::span<const StoredWeight* const> weights,
                       int threads) {
  using Work = std::function<void(size_t)>;
  archive.check_weights(weights, [&](size_t count, const Work& work) {
    if (count == 0) return;
    const auto cycles = static_cast<int64_t>(archive.bytes().view.size() / count);
    const om2_block_function each = [](const void* context, int64_t begin, int64_t end, void*) {
      for (int64_t i = begin; i < end; ++i) (*static_cast<const Work*>(context))(i);
    };
    Team team;
    const Team::Shift shift(team, ThreadPool::global(), threads);
    team.parallel(static_cast<int64_t>(count), cycles / kBytesHashedPerCycle, 0, each, &work);
  });
}

Bytes acquire(const ArchiveReader& archive, const StoredWeight& weight, bool checked) {
  Bytes own = {weight.data, archive.bytes().owner};
  if (weight.data.size() < kSmallestShared) return own;
  // Nothing checks an id at load, so the hash must agree too.
  const std::string key = weight.id + checksum_text(weight.hash);
  const WeightStore::Handle shared =
      checked ? WeightStore::offer(key, own) : WeightStore::find(key);
  if (!shared) return own;
  return {shared->view, shared};
}

}  // namespace

std::vector<Bytes> acquire_weights(const ArchiveReader& archive, std::span<const ContentId> ids,
                                   bool check, int threads) {
  std::vector<const StoredWeight*> stored;
  stored.reserve(ids.size());
  for (const ContentId& id : ids) stored.push_back(&archive.weight(id));
  if (check) check_in_parallel(archive, stored, threads);

  // Once per weight, though `ids` may repeat: the archive's copy must not be both used and dropped.
  std::unordered_map<const StoredWeight*, Bytes> acquired;
  std::vector<Bytes> weights;
  weights.reserve(ids.size());
  for (const StoredWeight* weight : stored) {
    const auto [place, is_new] = acquired.try_emplace(weight);
    if (is_new) {
      place->second = acquire(archive, *weight, check);
      if (place->second.view.data() != weight->data.data()) discard_pages(weight->data);
    }
    weights.push_back(place->second);
  }
  return weights;
}

}  // namespace om2::runtime
