#pragma once

// Calls X with the name that each numeric ElementType shares with its tag in kernels/elements.h.
// clang-format off
#define OM2_NUMERIC_TYPES(X)                                                               \
  X(F32) X(F64) X(F16) X(BF16) X(Bool) X(I8) X(I16) X(I32) X(I64) X(U8) X(U16) X(U32) X(U64) \
  X(I4) X(U4) X(I2) X(U2) X(F4E2M1) X(F6E2M3) X(F6E3M2)                                    \
  X(F8E4M3FN) X(F8E4M3FNUZ) X(F8E5M2) X(F8E5M2FNUZ) X(F8E8M0)
// clang-format on
