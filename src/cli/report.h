#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "archive/model_info.h"
#include "base/target.h"

namespace om2 {
class ArchiveReader;
}

namespace om2::cli {

struct ModelReport {
  ModelInfo info;
  int64_t tasks = 0;
  int64_t kernels = 0;  // Distinct ones, for each target.
  int64_t weight_bytes = 0;
};

struct CompileReport {
  std::string archive;
  int64_t archive_bytes = 0;
  std::string weight_folder;
  std::vector<ModelReport> models;
  std::map<std::string, int64_t> rewrites;
  double seconds = 0;
};

struct TensorReport {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  std::vector<double> first;  // A few leading elements; none of a type that NumPy lacks.
};

/// How a model was loaded and fed.
struct SetupReport {
  std::string target;
  int32_t threads = 0;  // 0: all that the process may use.
  bool made_up_inputs = false;
  std::vector<TensorReport> inputs;
  double load_ms = 0;
};

struct RunReport {
  SetupReport setup;
  std::vector<TensorReport> outputs;
  std::string output_file;
  double run_ms = 0;
};

struct BenchReport {
  SetupReport setup;
  int64_t runs = 0;
  double first_ms = 0;
  double min_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  double mean_ms = 0;
};

struct ExternalWeights {
  std::string folder;
  int64_t files = 0;
  int64_t bytes = 0;
};

struct InspectReport {
  std::string archive;
  int64_t archive_bytes = 0;
  int64_t format_version = 0;
  std::string producer;
  std::vector<Target> targets;
  std::vector<ModelReport> models;
  ExternalWeights external;
};

/// Items of one kind, over several models.
struct SharedCount {
  int64_t items = 0;
  int64_t shared_items = 0;  // Those with more than one user.
  int64_t bytes = 0;
  int64_t bytes_saved = 0;
};

struct SharingReport {
  std::vector<InspectReport> archives;
  SharedCount weights;
  std::map<std::string, SharedCount> kernels;  // By target.
  SharedCount libraries;                       // Of custom operators.
};

struct VerifyReport {
  std::string archive;
  int64_t archive_bytes = 0;
  int64_t entries = 0;
  ExternalWeights external;
};

using Report =
    std::variant<CompileReport, RunReport, BenchReport, InspectReport, SharingReport, VerifyReport>;

ModelReport report_on(ModelInfo info, int64_t tasks, int64_t weight_bytes);
InspectReport report_on(const ArchiveReader& reader);

/// Both end with a newline, and hold no other control character.
std::string as_text(const Report& report);
std::string as_json(const Report& report);

}  // namespace om2::cli
