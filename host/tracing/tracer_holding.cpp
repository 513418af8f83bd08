// Keeps the threads of a traced process stopped, and lets them go on all at once or in turns.
#include <algorithm>

#include "host/tracing/tracer.hpp"
#include "system/proc_files.hpp"

namespace roofline::host {

void Tracer::ask_to_stop(pid_t process) {
  begin_holding(process);
  for (const pid_t id : threads_of(process)) {
    interrupt(process, id);
  }
}

Tracer::Held Tracer::hold(pid_t process) {
  // One that waits for a disk may not stop soon, while one that only waits for a CPU will.
  constexpr Seconds kPatience(0.25);
  constexpr Seconds kPatienceIfRunnable(5);
  constexpr Seconds kBriefly(2e-3);
  ask_to_stop(process);
  const auto start = std::chrono::steady_clock::now();
  for (auto next_check = start; is_held(process); serve(Seconds(1e-3))) {
    const auto is_on_its_way = [&](const auto& entry) {
      return entry.second.process == process && entry.second.stop == Stop::none;
    };
    if (std::chrono::steady_clock::now() < next_check &&
        std::ranges::any_of(threads_, is_on_its_way)) {
      continue;
    }
    Held held = {.has_all = true};
    Seconds patience{};
    for (const pid_t id : threads_of(process)) {
      const auto found = threads_.find(id);
      if (found != threads_.end() && found->second.stop != Stop::none) {
        held.threads.push_back(&found->second);
      } else if (found != threads_.end() && found->second.is_in_vfork) {
        held.has_all = false;
      } else if (const char state = state_of_thread(process, id); state != 0) {
        const bool will_stop = interrupt(process, id) == 0 && (state == 'R' || state == 't');
        patience = std::max(patience, will_stop ? kPatienceIfRunnable : kPatience);
        held.has_all = false;
      }
    }
    if (std::chrono::steady_clock::now() - start >= patience) {
      return held;
    }
    next_check = std::chrono::steady_clock::now() +
                 std::chrono::duration_cast<std::chrono::steady_clock::duration>(kBriefly);
  }
  // It has become another program.
  return {};
}

void Tracer::resume_all(pid_t id) {
  Process& process = processes_[id];
  std::size_t running = std::ranges::count_if(threads_, [&](const auto& entry) {
    const Thread& own = entry.second;
    return own.process == id && own.stop == Stop::none && own.is_watched && !own.is_in_call;
  });
  process.has_waiting_threads = false;
  std::vector<pid_t> stopped;
  for (const auto& [number, thread] : threads_) {
    if (thread.process == id && thread.stop != Stop::none) {
      stopped.push_back(number);
    }
  }
  std::ranges::rotate(stopped, std::ranges::upper_bound(stopped, process.last_in_turn));
  for (const pid_t number : stopped) {
    Thread& thread = threads_.at(number);
    const bool is_for_user_code =
        thread.stop > Stop::before_system_call ||
        (thread.stop == Stop::in_signal_path && thread.signal == 0 && !thread.is_in_system_call());
    if (is_for_user_code && process.most_running != 0 && running++ >= process.most_running) {
      process.has_waiting_threads = true;
    } else {
      process.last_in_turn = is_for_user_code ? number : process.last_in_turn;
      resume(thread);
    }
  }
}

void Tracer::release(pid_t process, Following following) {
  const std::size_t most = following == Following::none ? 0 : processes_[process].most_running;
  processes_[process] = {.following = following, .most_running = most};
  resume_all(process);
}

bool Tracer::limit_running(pid_t id, std::size_t threads) {
  Process& process = processes_[id];
  process.most_running = threads;
  if (process.has_waiting_threads && !process.is_held) {
    resume_all(id);
  }
  return process.has_waiting_threads && !process.is_held;
}

}  // namespace roofline::host
