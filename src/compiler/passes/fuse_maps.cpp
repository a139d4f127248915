#include "compiler/passes/fusion.h"
#include "compiler/passes/passes.h"

namespace om2 {

int64_t fuse_maps(Graph& graph) {
  Readers readers(graph);
  int64_t count = 0;
  for_each_block(graph.main, [&](const Block& block) {
    // Last first: by the time that x in x * sigmoid(x) has its turn, its two readers are one.
    for (auto next = block.nodes.rbegin(); next != block.nodes.rend(); ++next) {
      const Node& map = **next;
      Node* reader = map.is<Map>() ? readers.only_reader(map.output()) : nullptr;
      // A view costs nothing for as long as it stays one.
      if (reader == nullptr || is_view(*reader) || !single_pass_load(*reader, map.output()))
        continue;
      readers.remove(*reader);
      if (inline_into(*reader, map)) {
        readers.remove(map);
        ++count;
      }
      readers.add(*reader);
    }
  });
  return count;
}

}  // namespace om2
