// How a tensor's elements lie in memory. Archives describe the forms in which their kernels read
// variables, so these layouts are part of the format.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/element_type.h"

namespace om2 {

/// The axes of a tensor in the order in which they lie in memory, the outermost first.
using AxisOrder = std::vector<size_t>;

AxisOrder row_major(size_t rank);
/// Row-major but for one axis. With axis 1 innermost, that is channels-last.
AxisOrder with_innermost(size_t rank, size_t axis);
AxisOrder with_outermost(size_t rank, size_t axis);

/// Columns in a panel of packed weights; kernels/tile.h has the same number.
constexpr int64_t kPanelColumns = 16;

/// Matrices within a row-major tensor, to be packed as [matrix][ceil(columns / 16)][row][16], with
/// zeros after the last column. Matrices and rows may each be counted by several axes.
struct Panels {
  struct Axis {
    int64_t extent = 0;
    int64_t stride = 0;
    bool operator==(const Axis&) const = default;
  };
  int64_t offset = 0;
  std::vector<Axis> matrices;
  std::vector<Axis> rows;
  Axis columns;

  /// [matrices, panels, rows, 16].
  std::vector<int64_t> packed_shape() const;
  bool operator==(const Panels&) const = default;
};

struct TensorForm {
  ElementType type = ElementType::kF32;
  AxisOrder order;               // Of a dense tensor.
  std::optional<Panels> panels;  // Instead of an order.
};

/// Whether a tensor of this shape has the same bytes in both forms.
bool same_bytes(const TensorForm& a, const TensorForm& b, std::span<const int64_t> shape);

/// A copy from one layout to another, as numbered runs that may be done in any order.
class Rearrangement {
 public:
  /// Elements that lie end to end in the target. All positions count elements.
  struct Run {
    int64_t source, source_stride, target;
    int64_t count;
    int64_t padding;  // Zeros that follow them.
  };
  static constexpr int64_t kLongestRun = 1024;

  explicit Rearrangement(const Panels& panels);
  Rearrangement(std::span<const int64_t> shape, const AxisOrder& from, const AxisOrder& to);

  int64_t target_elements() const { return target_elements_; }
  int64_t run_count() const;

  template <class Copy>
  void for_each_run(int64_t begin, int64_t end, const Copy& copy) const {
    const Loop& inner = loops_.back();
    while (begin < end) {
      Run run = run_numbered(begin);
      // Along the innermost loop, runs differ only in their positions.
      const int64_t alike = inner.cuts_columns ? 1 : inner.extent - begin % inner.extent;
      for (const int64_t stop = std::min(end, begin + alike); begin < stop; ++begin) {
        copy(run);
        run.source += inner.source_stride;
        run.target += inner.target_stride;
      }
    }
  }

 private:
  struct Loop {
    int64_t extent, source_stride, target_stride = 0;
    bool cuts_columns = false;  // It counts pieces of `width_` columns.
  };

  Loop column_pieces() const;
  Run run_numbered(int64_t number) const;

  std::vector<Loop> loops_;
  int64_t offset_ = 0;
  Panels::Axis columns_{1, 1};
  int64_t width_;
  bool padded_;
  int64_t target_elements_ = 0;
};

}  // namespace om2
