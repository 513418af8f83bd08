// Does, with hot code, what could go wrong once that is patched. Its argument names the case.
// Each prints what it computed, and aborts if it sees anything that it would not see on its own.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "heat.h"

__attribute__((noinline)) long divide_all(const volatile long* divisors, long length) {
  long sum = 0;
  for (long i = 0; i < length; ++i) {
    sum += 5040 / divisors[i];
  }
  return sum;
}

static unsigned char original_divide[32];
static unsigned char original_work[kWatchedBytes];

static void* in_thread(void* sum) {
  *(double*)sum = known_work(kKnownCalls / 1000);
  return NULL;
}

static void threads(void) {
  enum { kTeam = 40 };
  for (int round = 0; round < 25; ++round) {
    pthread_t team[kTeam];
    double sums[kTeam];
    for (int i = 0; i < kTeam; ++i) {
      REQUIRE(pthread_create(team + i, NULL, in_thread, sums + i) == 0);
    }
    for (int i = 0; i < kTeam; ++i) {
      pthread_join(team[i], NULL);
      printf("%g\n", sums[i]);
    }
  }
}

static volatile long signals_seen;
static double* guarded;
static sigjmp_buf way_out;

static void on_signal(int number, siginfo_t* cause, void* context) {
  const greg_t address = ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP];
  REQUIRE(number == SIGALRM || llabs(address - (greg_t)work) < 16L * kPage);
  ++signals_seen;
  REQUIRE(work(NULL, floats, 8) == 8);
  if (number == SIGSEGV) {
    mprotect(guarded, kPage, PROT_READ);
  } else if (number == SIGFPE) {
    REQUIRE((greg_t)cause->si_addr == address);
    siglongjmp(way_out, 1);
  }
}

static void call_divide(const void* code) {
  static volatile long ones[kLength];
  for (long i = 0; ones[kLength - 1] == 0; ++i) {
    ones[i] = 1;
  }
  REQUIRE(code != NULL && divide_all(ones, kLength) == 5040L * kLength);
}

static void signals(void) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGALRM, &action, NULL);
  sigaction(SIGSEGV, &action, NULL);
  sigaction(SIGFPE, &action, NULL);
  heat_from(original_divide, divide_all, sizeof original_divide, call_divide);
  static const volatile long divisors[] = {1, 2, 0};
  if (sigsetjmp(way_out, 1) == 0) {
    printf("%ld\n", divide_all(divisors, 3));
  }
  guarded = mmap(NULL, kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  guarded[7] = 3;
  mprotect(guarded, kPage, PROT_NONE);
  printf("%g\n", work(guarded, NULL, 100));
  REQUIRE(signals_seen == 2);

  const struct itimerval often = {{0, 2000}, {0, 2000}};
  setitimer(ITIMER_REAL, &often, NULL);
  REQUIRE(known_work(kKnownCalls) == (double)kKnownCalls * kLength);
  while (signals_seen < 100) {
    REQUIRE(work(NULL, floats, kLength) == kLength);
  }
}

static void processes(const char* program) {
  if (fork() == 0) {
    heat_from(original_work, work, kWatchedBytes, call_work);
    printf("%g\n", known_work(kKnownCalls / 2));
    fflush(stdout);
    execl(program, program, "plain", (char*)NULL);
  }
  int status = 0;
  wait(&status);
  REQUIRE(status == 0 && system("true") == 0);  // NOLINT(bugprone-command-processor)
  printf("%g\n", known_work(kKnownCalls / 2));
}

/// The loader puts each library where the one before was.
static void libraries(void) {
  for (int round = 0; round < 4; ++round) {
    void* library = dlopen(round % 2 == 0 ? "./adds.so" : "./subtracts.so", RTLD_NOW);
    REQUIRE(library != NULL);
    Work* own = (Work*)dlsym(library, "in_library");
    heat(own, 48, call_work);
    printf("%g\n", own(NULL, floats, kLength));
    dlclose(library);
  }
}

static void generated(int sharing) {
  // for (sum = 0; length > 0; --length) sum += narrow[length - 1];
  unsigned char bytes[] = {0x0F, 0x57, 0xC0, 0xF3, 0x0F, 0x58, 0x44, 0x96, 0xFC, 0x48,
                           0xFF, 0xCA, 0x75, 0xF5, 0xF3, 0x0F, 0x5A, 0xC0, 0xC3};
  unsigned char* code = mmap(NULL, kPage, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  memcpy(code, bytes, sizeof bytes);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx %zx made at run time\n", (uintptr_t)code, sizeof bytes);
  fclose(map);
  for (int round = 0; round < 3; ++round) {
    mprotect(code, kPage, PROT_READ | PROT_EXEC);
    if (sharing == MAP_PRIVATE) {
      heat(code, sizeof bytes, call_work);
    }
    for (int call = 0; call < 100000; ++call) {
      call_work(code);
    }
    printf("%g\n", ((Work*)code)(NULL, floats, kLength));
    mprotect(code, kPage, PROT_READ | PROT_WRITE);
    REQUIRE(memcmp(code, bytes, sizeof bytes) == 0);
    code[5] = bytes[5] ^= 0x58 ^ 0x5C;  // Between `addss` and `subss`.
  }
  unlink(path);
}

/// None of these calls fails or falls short in a program that catches no signal.
static void system_calls(void) {
  enum { kBytes = 1 << 22 };
  static char buffer[kBytes];
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  if (fork() == 0) {
    close(ends[1]);
    long total = 0;
    for (long got = 1; got > 0; total += got) {
      got = read(ends[0], buffer, kBytes);
      REQUIRE(got == 0 || buffer[0] == (char)(total % kBytes % 251));
    }
    printf("%ld\n", total);
    exit(0);
  }
  static char pattern[kBytes];
  for (long i = 0; i < kBytes; ++i) {
    pattern[i] = (char)(i % 251);
  }
  const int zeros = open("/dev/zero", O_RDONLY);
  const int nothing = epoll_create(1);
  const struct iovec halves[] = {{pattern, 1000000}, {pattern + 1000000, kBytes - 1000000}};
  for (int round = 0; round < 40; ++round) {
    struct epoll_event event;
    REQUIRE(write(ends[1], pattern, kBytes) == kBytes);
    REQUIRE(writev(ends[1], halves, 2) == kBytes);
    REQUIRE(read(zeros, buffer, kBytes) == kBytes);
    // Its end is a signal that is ignored.
    if (fork() == 0) {
      _exit(0);
    }
    REQUIRE(epoll_wait(nothing, &event, 1, 2) == 0);
  }
  close(ends[1]);
  while (wait(NULL) > 0) {
  }
}

static void transfers(void) {
  enum { kBytes = 1 << 24 };
  static char buffer[kBytes];
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const int from = memfd_create("from", 0);
  const int to = memfd_create("to", 0);
  const int zeros = open("/dev/zero", O_RDONLY);
  struct iovec halves[] = {{buffer, 1000000}, {buffer + 1000000, kBytes - 1000000}};
  REQUIRE(ftruncate(from, kBytes - 1) == 0 && write(from, "a", 1) == 1);
  REQUIRE(pwrite(from, "z", 1, kBytes - 1) == 1);
  const pid_t receiver = fork();
  for (int round = 0; round < 6; ++round) {
    off_t offsets[] = {0, 0, 0};
    if (receiver == 0) {
      struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};
      REQUIRE(recvmsg(ends[0], &message, MSG_WAITALL) == kBytes);
      REQUIRE(buffer[0] == 'a' && buffer[kBytes - 1] == 'z');
      REQUIRE(pread(zeros, buffer, kBytes, 0) == kBytes && preadv(zeros, halves, 2, 0) == kBytes);
    } else {
      REQUIRE(sendfile(ends[1], from, offsets, kBytes) == kBytes && offsets[0] == kBytes);
      REQUIRE(copy_file_range(from, offsets + 1, to, offsets + 2, 2L * kBytes, 0) == kBytes);
    }
  }
  int status = 0;
  REQUIRE(receiver == 0 || (wait(&status) == receiver && status == 0));
}

/// Only a traced process is woken by a signal that it ignores.
static void timeouts(void) {
  const struct itimerval often = {{0, 5000}, {0, 5000}};
  const struct timespec longer = {0, 50000000};
  struct epoll_event event;
  sigset_t none;
  sigemptyset(&none);
  REQUIRE(signal(SIGALRM, SIG_IGN) != SIG_ERR && setitimer(ITIMER_REAL, &often, NULL) == 0);
  REQUIRE(epoll_wait(epoll_create(1), &event, 1, 50) == 0);
  REQUIRE(sigtimedwait(&none, NULL, &longer) == -1 && errno == EAGAIN);
}

static void undumpable(void) {
  REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
  if (fork() == 0) {
    _exit(known_work(10) != 10.0 * kLength || prctl(PR_GET_DUMPABLE) != 0);
  }
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0);
}

/// It forbids the call that makes room for the counters of more threads.
static void filtered(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mremap, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {4, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  threads();
}

static int in_sharer(void* sum) {
  *(double*)sum = known_work(200000);
  return 0;
}

/// The child is no thread, but has the same memory.
static void sharing(void) {
  static _Alignas(16) char stack[16 * kPage];
  static double sum;
  REQUIRE(clone(in_sharer, stack + sizeof stack, CLONE_VM | SIGCHLD, &sum) > 0);
  const double own = known_work(200000);
  int status = 0;
  REQUIRE(wait(&status) > 0 && status == 0 && sum == own);
}

int main(int count, char** words) {
  // They may get their copies along with any other kernel's.
  memcpy(original_divide, disguised(divide_all), sizeof original_divide);
  memcpy(original_work, disguised(work), sizeof original_work);
  fill_arrays();
  const char* which = count > 1 ? words[1] : "";
  if (strstr(which, "unpatched") == NULL) {
    heat_from(original_work, work, kWatchedBytes, call_work);
  }
  if (strcmp(which, "threads") == 0) {
    threads();
  } else if (strcmp(which, "signals") == 0) {
    signals();
  } else if (strcmp(which, "processes") == 0) {
    processes(words[0]);
  } else if (strcmp(which, "libraries") == 0) {
    libraries();
  } else if (strcmp(which, "generated") == 0) {
    generated(MAP_PRIVATE);
  } else if (strcmp(which, "shared") == 0) {
    generated(MAP_SHARED);
  } else if (strcmp(which, "calls") == 0) {
    system_calls();
  } else if (strcmp(which, "transfers") == 0) {
    transfers();
  } else if (strcmp(which, "timeouts") == 0) {
    timeouts();
  } else if (strcmp(which, "undumpable") == 0) {
    undumpable();
  } else if (strcmp(which, "filtered") == 0) {
    filtered();
  } else if (strstr(which, "sharing") != NULL) {
    sharing();
  } else {
    printf("%g\n", known_work(kKnownCalls));
  }
  if (strcmp(which, "crash") == 0) {
    fflush(stdout);
    return (int)work(doubles, NULL, INT64_MAX);
  }
  return 0;
}
