// A hot function for programs that are patched, and a way to wait until it has its copy.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

enum { kLength = 1000, kPage = 4096, kWatchedBytes = 96 };
static double doubles[kLength];
static float floats[kLength];

/// In fp32 or in fp64, so that the calls that only heat it up can be told from the others.
__attribute__((noinline)) double work(const double* wide, const float* narrow, long length) {
  double sum = 0;
  float narrow_sum = 0;
  for (long i = 0; wide != NULL && i < length; ++i) {
    sum += wide[i] * wide[i];
  }
  for (long i = 0; wide == NULL && i < length; ++i) {
    narrow_sum += narrow[i];
  }
  return wide != NULL ? sum : narrow_sum;
}

typedef double Work(const double*, const float*, long);

/// The same address, by a way that roofline cannot follow. It would not patch code that is read.
static unsigned char* disguised(const void* code) {
  static volatile uintptr_t one = 1;
  return (unsigned char*)((uintptr_t)code * one);  // NOLINT(performance-no-int-to-ptr)
}

/// Returns once the code differs from `before`, or at once without roofline.
static void heat_from(const void* before, const void* code, size_t bytes,
                      void (*call)(const void*)) {
  for (long calls = 0; getenv("ROOFLINE_PROFILE") && memcmp(before, disguised(code), bytes) == 0;
       ++calls) {
    REQUIRE(calls < 30000000);
    call(code);
  }
}

static void heat(const void* code, size_t bytes, void (*call)(const void*)) {
  unsigned char before[kWatchedBytes];
  memcpy(before, disguised(code), bytes);
  heat_from(before, code, bytes, call);
}

static void call_work(const void* code) {
  volatile double sum = ((Work*)code)(NULL, floats, kLength);
  (void)sum;
}

/// So many calls last some 40 times as long as a sanitized roofline needs to patch them. With under
/// 15 times, too much of the work would be extrapolated, and roofline would call it unknown.
enum { kKnownCalls = 600000 };

static double known_work(long calls) {
  double sum = 0;
  for (volatile long call = 0; call < calls; ++call) {
    sum += work(doubles, NULL, kLength);
  }
  return sum;
}

static void fill_arrays(void) {
  for (int i = 0; i < kLength; ++i) {
    doubles[i] = floats[i] = 1;
  }
}
