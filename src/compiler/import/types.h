#pragma once

#include "compiler/import/onnx_model.h"
#include "om2_onnx.pb.h"

namespace om2 {

ElementType read_element_type(int32_t number);

void check_rank(int rank);

OnnxType read_type(const proto::TypeProto& declared);

}  // namespace om2
