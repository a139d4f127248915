#include "compiler/custom/store.h"

#include <algorithm>

#include "compiler/custom/node.h"

namespace om2 {

void store_custom_nodes(std::span<const CustomNode* const> nodes, ModelInfo& model,
                        ArchiveWriter& archive, const AddWeight& add_weight) {
  std::vector<CustomLibraryInfo>& libraries = model.custom_libraries;
  for (const CustomNode* node : nodes) {
    const CustomLibrary& library = *node->library;
    CustomNodeInfo& info = model.custom_nodes.emplace_back(node->info);
    info.library =
        std::ranges::find(libraries, library.info.id, &CustomLibraryInfo::id) - libraries.begin();
    if (info.library == libraries.size()) libraries.push_back(library.info);
    archive.add_custom_library(library.info.id, library.image.view);
    info.first_weight = model.weights.size();
    for (const Bytes& weight : node->weights) add_weight(weight, "custom");
  }
}

}  // namespace om2
