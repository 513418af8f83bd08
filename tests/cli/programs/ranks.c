// An MPI program whose rank r does r + 1 shares of work. Its arguments: a mishap, and whose.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLength = 1000, kShare = 100000 };

static double values[kLength];

__attribute__((noinline)) static void scale(long passes, double factor) {
  for (long pass = 0; pass < passes; ++pass) {
    for (int i = 0; i < kLength; ++i) {
      values[i] = (values[i] * factor) + 1;
    }
    __asm__ volatile("" ::: "memory");
  }
}

int main(int count, char** words) {
  int rank = 0;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* mishap = count > 2 && rank == strtol(words[2], NULL, 10) ? words[1] : "";
  scale((rank + 1L) * kShare, 0.5 / count);
  MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(mishap, "crash") == 0) {
    (void)raise(SIGKILL);
  } else if (strcmp(mishap, "abort") == 0) {
    MPI_Abort(MPI_COMM_WORLD, 7);
  } else if (strcmp(mishap, "leave") == 0) {
    return 0;
  } else if (strcmp(mishap, "kill-roofline") == 0) {
    kill(getppid(), SIGKILL);
  } else if (strcmp(mishap, "hang-when-repeated") == 0) {
    FILE* mark = fopen("ran", "wx");
    if (mark == NULL) {
      pause();
    } else {
      (void)fclose(mark);
    }
  }
  double sum = 0;
  MPI_Allreduce(values, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    printf("sum %.3f\n", sum);
  }
  MPI_Finalize();
  return 0;
}
