#include "runtime/custom_node.h"

#include <algorithm>

#include "loader/operator_step.h"

namespace om2::runtime {
namespace {

class Restoration : public StepProvider<Restoration, om2_op_restore> {
 public:
  Restoration() : StepProvider("restore", Fault::kArchive) {}

  void* run(const om2_operator& steps, const om2_op_node* view) {
    node = view;
    int status = 1;
    try {
      run_step([&] { return status = steps.restore(this); });
    } catch (...) {
      if (status == 0) release(steps, instance);  // It has called fail, and yet returned 0.
      throw;
    }
    return instance;
  }

  /// Nobody is left to hear of a failure.
  void release(const om2_operator& steps, void* restored) {
    if (steps.release != nullptr) enter([&] { steps.release(restored); });
  }
};

const om2_operator& steps_for(const CustomNodeInfo& node, const OperatorLibrary& library) {
  const auto found = std::ranges::find_if(library.operators(), [&](const auto& offered) {
    return offered.domain == node.domain && offered.type == node.type &&
           offered.version == node.version;
  });
  if (found != library.operators().end()) return library.steps_of(*found);
  throw Error(Fault::kArchive, "it no longer has the node's operator",
              "make its table of operators the same on every machine");
}

/// Without a lock, which a fork might leave locked.
void keep_for_ever(OperatorStore::Handle library) {
  struct Kept {
    OperatorStore::Handle library;
    Kept* next = nullptr;
  };
  static std::atomic<Kept*> first = nullptr;
  auto* kept = new Kept{std::move(library)};
  kept->next = first.exchange(kept);
}

OperatorStore::Handle acquire(const CustomLibraryInfo& info, const Bytes& image) {
  if (OperatorStore::Handle held = OperatorStore::find(info.id)) return held;
  const auto loaded = std::make_shared<const OperatorLibrary>(image.view, info);
  OperatorStore::Handle library =
      OperatorStore::offer(info.id, loaded, {loaded->address(), image.view.size()});
  // If the store let go of it, each later load would add a copy that the system never takes back.
  if (info.stays_loaded && library == loaded) keep_for_ever(library);
  return library;
}

}  // namespace

RestoredNode::RestoredNode(CustomNodeInfo info, std::string place, std::span<const Bytes> weights,
                           OperatorStore::Handle library)
    : info_(std::move(info)),
      place_(std::move(place)),
      weights_(weights.begin(), weights.end()),
      library_(std::move(library)),
      view_(info_, weights_),
      steps_(steps_for(info_, *library_)) {
  if (steps_.restore != nullptr) instance_ = Restoration().run(steps_, view());
}

RestoredNode::~RestoredNode() {
  if (steps_.restore != nullptr) Restoration().release(steps_, instance_);
}

std::vector<Bytes> custom_images(const ArchiveReader& archive, const ModelInfo& model) {
  std::vector<Bytes> images;
  images.reserve(model.custom_libraries.size());
  for (const CustomLibraryInfo& library : model.custom_libraries) {
    images.push_back(archive.custom_library(library.id));
  }
  return images;
}

RestoredNodes restore_custom_nodes(const ModelInfo& model, std::span<const Bytes> images,
                                   std::span<const Bytes> weights) {
  std::vector<OperatorStore::Handle> libraries(images.size());
  RestoredNodes nodes;
  for (const CustomNodeInfo& node : model.custom_nodes) {
    const CustomLibraryInfo& info = model.custom_libraries[node.library];
    const std::string place = place_of(node, info.name);
    try {
      OperatorStore::Handle& library = libraries[node.library];
      if (!library) library = acquire(info, images[node.library]);
      nodes.push_back(std::make_unique<const RestoredNode>(
          node, place, weights.subspan(node.first_weight, node.weight_count()), library));
    } catch (const Error& error) {
      throw error.within(place);
    }
  }
  return nodes;
}

}  // namespace om2::runtime
