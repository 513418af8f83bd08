// Runs the two versions of a pair in turn, checks that they agree, and prints their best times.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define VERSION __attribute__((noinline)) static void

typedef void Version(float* out);

/// Aligned to a cache line, with values from 0 to 1.
static inline float* floats(size_t count) {
  float* values = aligned_alloc(64, ((count * sizeof(float)) + 63) / 64 * 64);
  if (values == NULL) {
    abort();
  }
  for (size_t i = 0; i < count; ++i) {
    values[i] = (float)(i % 61) / 64;
  }
  return values;
}

static inline double seconds_of(Version* version, float* out, int calls) {
  struct timespec start;
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int call = 0; call < calls; ++call) {
    version(out);
    __asm__ volatile("" ::: "memory");
  }
  clock_gettime(CLOCK_MONOTONIC, &end);
  return (double)(end.tv_sec - start.tv_sec) + (1e-9 * (double)(end.tv_nsec - start.tv_nsec));
}

/// Each version gets `count` floats to write to. Returns the exit status.
static inline int race(Version* before, Version* after, size_t count, int calls) {
  enum { kRounds = 10 };
  float* old_out = floats(count);
  float* new_out = floats(count);
  double old_best = INFINITY;
  double new_best = INFINITY;
  for (int round = 0; round < kRounds; ++round) {
    old_best = fmin(old_best, seconds_of(before, old_out, calls));
    new_best = fmin(new_best, seconds_of(after, new_out, calls));
  }
  int differ = 0;
  for (size_t i = 0; i < count; i += 1 + (count / 1000)) {
    differ |= !(fabsf(old_out[i] - new_out[i]) <= 1e-4F * fabsf(old_out[i]));
  }
  printf("before %.6f s, after %.6f s%s\n", old_best, new_best, differ ? ", and they differ" : "");
  free(old_out);
  free(new_out);
  return differ;
}
