// Binds libm's functions to their first symbol versions. The linker would take the newest, and the
// archive would then need a glibc as recent as that of the machine that compiled it.
#pragma once

#if defined(__x86_64__) && __has_include(<gnu/libc-version.h>)

#define OM2_FIRST_VERSION(name)                    \
  asm(".symver " #name ", " #name "@GLIBC_2.2.5"); \
  asm(".symver " #name "f, " #name "f@GLIBC_2.2.5");

OM2_FIRST_VERSION(acos)
OM2_FIRST_VERSION(acosh)
OM2_FIRST_VERSION(asin)
OM2_FIRST_VERSION(atanh)
OM2_FIRST_VERSION(cosh)
OM2_FIRST_VERSION(exp)
OM2_FIRST_VERSION(exp10)
OM2_FIRST_VERSION(exp2)
OM2_FIRST_VERSION(fmod)
OM2_FIRST_VERSION(hypot)
OM2_FIRST_VERSION(log)
OM2_FIRST_VERSION(log2)
OM2_FIRST_VERSION(pow)
OM2_FIRST_VERSION(sinh)
OM2_FIRST_VERSION(sqrt)

#undef OM2_FIRST_VERSION

#endif
