/* What the shared headers take from the C library, whose own headers NVRTC cannot read. */
#pragma once

typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t, uintptr_t, dev_t, ino_t;
struct FILE;

#define NULL nullptr
#define UINT16_MAX 0xffff
#define UINT64_C(value) value##UL
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
