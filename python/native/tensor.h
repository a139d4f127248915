// Tensors that are not NumPy's: those in a GPU's memory, and those that DLPack lends.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "om2/om2.h"

namespace om2::python {

namespace nb = nanobind;

/// A `Tensor` of _native.pyi: dense, row-major and aligned.
class Tensor {
 public:
  /// With new memory. Needs no GIL.
  static Tensor allocate(int gpu, om2_type type, std::span<const int64_t> shape);
  /// Over memory that the caller keeps.
  static Tensor at(void* data, int gpu, om2_type type, std::span<const int64_t> shape);
  /// Consumes a DLPack capsule. Raises BufferError if the runtime cannot read that in place.
  static Tensor borrow(nb::handle capsule);

  /// Points into this.
  om2_value value() const;
  void* data() const { return data_; }
  /// Nothing for the host's memory.
  std::optional<int> gpu() const { return gpu_; }

 private:
  Tensor(void* data, std::optional<int> gpu, om2_type type, std::span<const int64_t> shape);

  void* data_;
  std::optional<int> gpu_;
  om2_type type_;
  std::vector<int64_t> shape_;
  size_t bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace om2::python
