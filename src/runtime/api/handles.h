// The opaque types of om2.h.
#pragma once

#include "om2/om2.h"
#include "runtime/model.h"

struct om2_model : om2::runtime::Model {
  using Model::Model;
};
struct om2_result : om2::runtime::Result {};
