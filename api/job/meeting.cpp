// The folder in which the ranks of a job leave word for each other.
#include "api/job/meeting.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <set>

#include "roofline/error.hpp"
#include "roofline/formats/files.hpp"

namespace roofline::api {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHere = "here";
constexpr std::string_view kLeft = "left";
constexpr const char* kChair = "chair";

constexpr Seconds kPulse{2};
// NFS may show a folder as it was up to a minute ago.
constexpr Seconds kDeadAfter{90};
constexpr Seconds kLatestArrival{10};
// Open MPI follows SIGTERM with SIGKILL after a second.
constexpr Seconds kAfterInterrupt{0.3};

/// It makes no file, since the folder may by now be that of the next run.
void pulse(const std::stop_token& stop, const fs::path& file) {
  std::mutex mutex;
  std::condition_variable_any wake;
  std::unique_lock lock(mutex);
  for (long beat = 1; !wake.wait_for(lock, stop, kPulse, [&] { return stop.stop_requested(); });
       ++beat) {
    std::ofstream(file, std::ios::in) << beat;
  }
}

std::set<fs::path> files_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    files.insert(entry->path());
  }
  return files;
}

}  // namespace

Meeting::Meeting(fs::path folder, const Membership& member, const Interrupts* interrupts)
    : folder_(std::move(folder)), member_(member), interrupts_(interrupts) {
  if (mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw Error(
        fmt::format("the ranks cannot meet in {}: {}; name a file in a folder that all of "
                    "them can write to, with -o",
                    folder_.string(), system_message(errno)));
  }
  // Under a launcher that gives jobs no name, one that was killed has left its files here.
  const std::string own = file_of(member.rank, "").filename();
  std::error_code ignored;
  for (const fs::path& file : files_in(folder_)) {
    if (file.filename().string().starts_with(own) || file.filename() == kChair) {
      fs::remove(file, ignored);
    }
  }
  post(kHere, "0");
  pulsing_ = std::jthread(pulse, file_of(member.rank, kHere));
}

Meeting::~Meeting() {
  pulsing_ = {};
  std::error_code error;
  fs::rename(file_of(member_.rank, kHere), file_of(member_.rank, kLeft), error);
  const std::set<fs::path> files = files_in(folder_);
  if (!error && std::ssize(files) == member_.ranks &&
      std::ranges::all_of(files,
                          [](const fs::path& file) { return file.string().ends_with(kLeft); })) {
    end();
  }
}

fs::path Meeting::file_of(int rank, std::string_view topic) const {
  return folder_ / fmt::format("rank-{}.{}", rank, topic);
}

void Meeting::post(std::string_view topic, const std::string& text) const {
  write_file(file_of(member_.rank, topic), text);
}

bool Meeting::has_ended() const {
  std::error_code error;
  return !fs::exists(file_of(member_.rank, kHere), error) && !error;
}

/// The more ranks look into the folder, the less often each does.
Seconds Meeting::pause() const {
  const Seconds gap(std::clamp(2e-3 * member_.ranks, 0.02, 2.0));
  std::this_thread::sleep_for(gap);
  return gap;
}

// Time is added up by looks, so that a job may be suspended.
bool Meeting::is_alive(int rank, Seconds since_last_look) {
  std::ifstream in(file_of(rank, kHere));
  std::string beat;
  in >> beat;
  Pulse& seen = pulses_[rank];
  seen.unchanged_for = beat == seen.last ? seen.unchanged_for + since_last_look : Seconds(0);
  seen.last = beat;
  return in.is_open() && seen.unchanged_for < kDeadAfter;
}

std::optional<Attendance> Meeting::await(std::string_view topic, Seconds patience) {
  Seconds left = patience;
  for (Seconds gap{0};; left -= gap = pause()) {
    left = was_interrupted(interrupts_) ? std::min(left, kAfterInterrupt) : left;
    const std::set<fs::path> files = files_in(folder_);
    Attendance found;
    for (int rank = 0; rank < member_.ranks; ++rank) {
      if (files.contains(file_of(rank, topic))) {
        found.posted.push_back(rank);
      } else if (files.contains(file_of(rank, kHere)) && is_alive(rank, gap)) {
        found.busy.push_back(rank);
      } else if (files.contains(file_of(rank, kHere)) || files.contains(file_of(rank, kLeft))) {
        // It may have posted and left since the listing.
        (fs::exists(file_of(rank, topic)) ? found.posted : found.lost).push_back(rank);
      } else {
        found.absent.push_back(rank);
      }
    }
    if (has_ended()) {
      return std::nullopt;
    }
    found.more_may_come =
        !found.absent.empty() && std::chrono::steady_clock::now() - start_ < kLatestArrival;
    if (left <= Seconds(0) || (found.busy.empty() && !found.more_may_come)) {
      return found;
    }
  }
}

bool Meeting::take_the_chair() {
  // A link is made whole or not at all, on any file system.
  const fs::path chair = folder_ / kChair;
  Seconds left = Seconds::max();
  for (Seconds gap{0}; !has_ended() && left > Seconds(0); left -= gap = pause()) {
    left = was_interrupted(interrupts_) ? std::min(left, kLatestArrival) : left;
    std::error_code error;
    fs::path seat = chair;
    fs::create_symlink(std::to_string(member_.rank), seat, error);
    // Each holder's successor has a link of another name, so that only one can take over.
    while (error == std::errc::file_exists) {
      const auto holder =
          static_cast<int>(std::strtol(fs::read_symlink(seat, error).c_str(), nullptr, 10));
      if (error || is_alive(holder, gap)) {
        error = std::make_error_code(std::errc::device_or_resource_busy);
      } else {
        seat = file_of(holder, kChair);
        fs::create_symlink(std::to_string(member_.rank), seat, error);
      }
    }
    if (!error) {
      return true;
    }
  }
  return false;
}

void Meeting::end() {
  const fs::path aside = fs::path(folder_) += fmt::format(".{}", member_.rank);
  std::error_code ignored;
  fs::rename(folder_, aside, ignored);
  fs::remove_all(aside, ignored);
}

}  // namespace roofline::api
