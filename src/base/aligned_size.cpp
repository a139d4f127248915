#include "base/aligned_size.h"

#include "base/error.h"

namespace om2 {

void throw_absurd_size() {
  throw Error(Fault::kMemory, "the run needs a tensor that is too large for any memory",
              "use smaller inputs, and check those that give sizes or counts");
}

}  // namespace om2
