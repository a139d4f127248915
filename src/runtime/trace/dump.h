#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "om2/trace.h"

namespace om2::runtime {

/// A folder of .npy files, with a line in index.jsonl for each task. It only ever makes new files,
/// and only in that folder. Any thread may add to it. Throws Fault::kFile.
class Dump {
 public:
  Dump(std::string folder, bool statistics_only);

  /// Numbers the runs from 0.
  int64_t begin_run() { return runs_++; }
  /// Writes the tensors that have data.
  void add(int64_t run, const om2_task_record& record);

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number) : number_(number) {}
    ~Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    int number() const { return number_; }

   private:
    int number_;
  };

  int open_folder() const;
  /// Negative if the name is taken.
  int create(const std::string& name) const;
  /// Gives the name of its file, which an equal tensor of that name may have made already.
  const std::string& save(const std::string& stem, const om2_value& tensor);
  void write(const Descriptor& file, const std::string& name, std::string_view bytes) const;

  std::string path_;
  bool statistics_only_;
  Descriptor folder_;  // Held open, so that neither a rename nor a chdir sends files elsewhere.
  Descriptor index_;
  std::atomic<int64_t> runs_ = 0;
  std::mutex mutex_;
  std::map<std::pair<std::string, uint64_t>, std::string> files_;  // By name and hash.
  std::map<std::string, int64_t> uses_;                            // Of each stem.
};

}  // namespace om2::runtime
