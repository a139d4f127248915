// The opaque types of om2.h.
#pragma once

#include <atomic>

#include "om2/om2.h"
#include "runtime/model.h"
#include "runtime/variables/session.h"

struct om2_model : om2::runtime::Model {
  using Model::Model;

  /// The caller has one and so has each queued run. om2_model_free gives one up.
  mutable std::atomic<int64_t> references = 1;
};
struct om2_result : om2::runtime::Result {};
