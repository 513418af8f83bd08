// Once it has a copy, claims for itself what patching uses. Its first argument names the case.
// It aborts if it sees anything that it would not see on its own.
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "heat.h"

enum { kMostMappings = 256, kPrivate = MAP_PRIVATE | MAP_ANONYMOUS };

static FILE* open_own(const char* name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", getpid(), name);
  return fopen(path, "r");
}

static long status_of(const char* field) {
  FILE* status = open_own("status");
  char line[256] = "";
  while (strncmp(line, field, strlen(field)) != 0 && fgets(line, sizeof line, status)) {
  }
  fclose(status);
  return strtol(line + strlen(field), NULL, 10);
}

struct Mappings {
  int count;
  char* ends[kMostMappings][2];
};

static void list_mappings(struct Mappings* list) {
  FILE* maps = open_own("maps");
  char line[512];
  for (list->count = 0; list->count < kMostMappings && fgets(line, sizeof line, maps);) {
    void** ends = (void**)list->ends[list->count];
    list->count += !strstr(line, "[heap]") && sscanf(line, "%p-%p", ends, ends + 1) == 2;
  }
  fclose(maps);
}

static void require_right_work(void) {
  REQUIRE(known_work(20000) == 20000.0 * kLength);
}

/// More than roofline will watch.
static void make_many_calls(void) {
  for (int i = 0; i < 3000; ++i) {
    getppid();
  }
}

static void set_gs_in_generated_code(void* base) {
  // `wrgsbase rdi; ret`
  static const unsigned char bytes[] = {0xF3, 0x48, 0x0F, 0xAE, 0xDF, 0xC3};
  void* code = mmap(NULL, kPage, PROT_READ | PROT_WRITE | PROT_EXEC, kPrivate, -1, 0);
  ((void (*)(void*))memcpy(code, bytes, sizeof bytes))(base);
}

static void* check_gs(void* base) {
  void* own = NULL;
  require_right_work();
  REQUIRE(syscall(SYS_arch_prctl, ARCH_GET_GS, &own) == 0 && own == base);
  return NULL;
}

static void gs(const char* how) {
  static char own[1 << 20];
  if (strstr(how, "generated")) {
    set_gs_in_generated_code(own);
  } else {
    REQUIRE(syscall(SYS_arch_prctl, ARCH_SET_GS, own) == 0);
  }
  pthread_t thread;
  if (strstr(how, "thread")) {
    REQUIRE(pthread_create(&thread, NULL, check_gs, own) == 0 && pthread_join(thread, NULL) == 0);
  }
  check_gs(own);
  REQUIRE(own[0] == 0 && memcmp(own, own + 1, sizeof own - 1) == 0);
}

/// Takes each place that was free at its start.
static void map_over(const struct Mappings* before, int kind) {
  static struct Mappings now;
  list_mappings(&now);
  char* taken[kMostMappings];
  int count = 0;
  for (int i = 0; i < now.count; ++i) {
    char* start = now.ends[i][0];
    int was_free = 1;
    for (int j = 0; j < before->count; ++j) {
      was_free = was_free && (now.ends[i][1] <= before->ends[j][0] || start >= before->ends[j][1]);
    }
    if (was_free) {
      REQUIRE(mmap(start, kPage, PROT_READ | PROT_WRITE, kPrivate | kind, -1, 0) == start);
      taken[count++] = memset(start, 7, kPage);
    }
  }
  REQUIRE(getenv("ROOFLINE_PROFILE") ? count >= 3 : count == 0);
  require_right_work();
  for (int i = 0; i < count; ++i) {
    REQUIRE(taken[i][0] == 7 && memcmp(taken[i], taken[i] + 1, kPage - 1) == 0);
  }
}

static void limit(long kilobytes) {
  enum { kBytes = 1 << 29 };
  const struct rlimit most = {(kilobytes * 1024) + kBytes, RLIM_INFINITY};
  REQUIRE(setrlimit(RLIMIT_AS, &most) == 0);
  REQUIRE(mmap(NULL, kBytes, PROT_NONE, kPrivate, -1, 0) != MAP_FAILED);
  require_right_work();
}

static void lock(long kilobytes) {
  if (mlockall(MCL_CURRENT | MCL_FUTURE) == 0) {
    REQUIRE(status_of("VmLck:") <= kilobytes);
    require_right_work();
    REQUIRE(status_of("VmLck:") <= kilobytes);
  }
}

/// Turns each `addsd` of `work` into `subsd`.
static void rewrite(const unsigned char* original) {
  unsigned char* code = disguised(work);
  unsigned char* page = code - ((uintptr_t)code % kPage);
  REQUIRE(mprotect(page, 2L * kPage, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
  REQUIRE(memcmp(code, original, kWatchedBytes) == 0);
  for (unsigned char* add; (add = memmem(code, 2L * kWatchedBytes, "\xF2\x0F\x58", 3));) {
    add[2] = 0x5C;
  }
  Work* volatile rewritten = work;
  REQUIRE(rewritten(doubles, NULL, kLength) == -kLength);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + ((double)now.tv_nsec / 1e9);
}

/// These waits would never end if each ignored signal started them anew.
static void socket_timeouts(void) {
  static char bytes[1 << 24];
  const struct itimerval often = {{0, 5000}, {0, 5000}};
  const struct timeval longer = {0, 100000};
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &longer, sizeof longer);
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &longer, sizeof longer);
  REQUIRE(signal(SIGALRM, SIG_IGN) != SIG_ERR && setitimer(ITIMER_REAL, &often, NULL) == 0);
  const double start = seconds();
  REQUIRE(read(ends[0], bytes, 1) == -1 && errno == EAGAIN);
  REQUIRE(recv(ends[0], bytes, 1, 0) == -1 && errno == EAGAIN);
  const long sent = send(ends[0], bytes, sizeof bytes, 0);
  REQUIRE(sent > 0 && sent < (long)sizeof bytes);
  REQUIRE(send(ends[0], bytes, sizeof bytes, 0) == -1 && errno == EAGAIN);
  // None of the four may end early, by more than a tick.
  REQUIRE(seconds() - start > 0.36);
}

// The program does not import `ptrace`, so only the call itself can tell.
static int attach_to(long process) {
  return syscall(SYS_ptrace, PTRACE_SEIZE, process, 0, 0) != 0;
}

static void trace(const char* how, const char* program) {
  char command[kPage];
  snprintf(command, sizeof command, "%s attach %d", program, getpid());
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  int status = 0;
  if (strstr(how, "program")) {
    status = system(command);  // NOLINT(bugprone-command-processor)
  } else if (fork() == 0) {
    _exit(strstr(how, "child") ? attach_to(getppid())
                               : syscall(SYS_ptrace, PTRACE_TRACEME, 0, 0, 0) != 0);
  } else {
    wait(&status);
  }
  REQUIRE(status == 0);
  require_right_work();
}

static void* in_service(void* unused) {
  require_right_work();
  return unused;
}

/// Says that it has its copy, waits for a byte from "go", and then writes "done".
static void serve(const unsigned char* original) {
  pthread_t threads[4];
  char byte = 0;
  printf("ready\n");
  fclose(stdout);
  fclose(stderr);
  REQUIRE(read(open("go", O_RDONLY), &byte, 1) == 1);
  for (int i = 0; memcmp(disguised(work), original, kWatchedBytes) != 0 && i < 30000; ++i) {
    usleep(1000);
  }
  for (int i = 0; i < 4; ++i) {
    REQUIRE(pthread_create(threads + i, NULL, in_service, NULL) == 0);
  }
  int status = 0;
  REQUIRE(fork() != 0 ? wait(&status) > 0 && status == 0 : (require_right_work(), _exit(0), 0));
  for (int i = 0; i < 4; ++i) {
    pthread_join(threads[i], NULL);
  }
  FILE* done = fopen("done", "w");
  fprintf(done, "tracer %ld", status_of("TracerPid:"));
  fclose(done);
}

/// Returns in a grandchild with a session of its own. The program ends once that closes the pipe.
static int detach(int waits_for_ever) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  if (fork() == 0) {
    REQUIRE(setsid() > 0);
    if (fork() == 0) {
      return ends[1];
    }
    _exit(0);
  }
  close(ends[1]);
  char byte = 0;
  REQUIRE(read(ends[0], &byte, 1) == 0);
  exit(waits_for_ever ? pause() : 0);
}

int main(int count, char** words) {
  const char* which = words[1];
  if (strcmp(which, "attach") == 0) {
    return attach_to(strtol(words[2], NULL, 10));
  }
  static struct Mappings before;
  unsigned char original[kWatchedBytes];
  memcpy(original, disguised(work), sizeof original);
  const int lifeline = strstr(which, "detached") ? detach(count > 2) : -1;
  fill_arrays();
  list_mappings(&before);
  const long kilobytes = status_of("VmSize:");
  heat_from(original, work, kWatchedBytes, call_work);
  if (strstr(which, "unwatched")) {
    make_many_calls();
  }
  if (strstr(which, "gs")) {
    gs(which);
  } else if (strstr(which, "map")) {
    map_over(&before, strstr(which, "over")   ? MAP_FIXED
                      : strstr(which, "hint") ? 0
                                              : MAP_FIXED_NOREPLACE);
  } else if (strstr(which, "limit")) {
    limit(kilobytes);
  } else if (strstr(which, "lock")) {
    lock(kilobytes);
  } else if (strstr(which, "rewrite")) {
    rewrite(original);
  } else if (strstr(which, "socket")) {
    socket_timeouts();
  } else if (strstr(which, "trace")) {
    trace(which, words[0]);
  } else if (strstr(which, "exec")) {
    execv(words[2], words + 2);
  } else if (strstr(which, "service")) {
    close(lifeline);
    serve(original);
  } else {
    printf("%g\n", known_work(kKnownCalls));
    fflush(stdout);
  }
  return 0;
}
