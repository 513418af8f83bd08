// The folder in which the ranks of a job leave word for each other.
#include "analysis/job/rendezvous.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <set>

#include "roofline/files/files.hpp"
#include "roofline/model/error.hpp"

namespace roofline::analysis {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHere = "here";
constexpr std::string_view kLeft = "left";
constexpr std::string_view kSaved = "saved";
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

/// Of "rank-3.json". -1 for another name.
int rank_of_file(const fs::path& file) {
  const std::string name = file.filename();
  int rank = -1;
  if (const std::size_t dash = name.find('-'); dash != std::string::npos) {
    std::from_chars(name.data() + dash + 1, name.data() + name.size(), rank);
  }
  return rank;
}

bool has_topic(const fs::path& file, std::string_view topic) {
  return file.extension() == fmt::format(".{}", topic);
}

bool was_saved_and_left(fs::path file, const std::set<fs::path>& files) {
  return files.contains(file.replace_extension(kSaved)) &&
         files.contains(file.replace_extension(kLeft));
}

}  // namespace

Rendezvous::Rendezvous(fs::path folder, const Membership& member, const Interrupts* interrupts)
    : folder_(std::move(folder)), member_(member), interrupts_(interrupts) {
  if (mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    throw Error(
        fmt::format("the ranks cannot meet in {}: {}; name a file in a folder that all of "
                    "them can write to, with -o",
                    folder_.string(), system_message(errno)));
  }
  clear_earlier_files();
  post(kHere, "0");
  pulsing_ = std::jthread(pulse, file_of(member.rank, kHere));
}

/// Under a launcher that gives jobs no name, an earlier job may have left its files here. A rank
/// that finds its own knows that. Any other may be late for the job that is here.
void Rendezvous::clear_earlier_files() const {
  const std::set<fs::path> files = files_in(folder_);
  if (std::ranges::count(files, member_.rank, rank_of_file) == 0) {
    return;
  }
  std::error_code ignored;
  for (const fs::path& file : files) {
    if (rank_of_file(file) == member_.rank || file.filename() == kChair ||
        (was_saved_and_left(file, files) && !has_topic(file, kHere))) {
      fs::remove(file, ignored);
    }
  }
}

Rendezvous::~Rendezvous() {
  pulsing_ = {};
  std::error_code error;
  fs::rename(file_of(member_.rank, kHere), file_of(member_.rank, kLeft), error);
  const std::set<fs::path> files = files_in(folder_);
  if (!error && std::ssize(files) >= member_.ranks &&
      std::ranges::all_of(files, [](const fs::path& file) { return has_topic(file, kLeft); })) {
    end();
  }
}

fs::path Rendezvous::file_of(int rank, std::string_view topic) const {
  return folder_ / fmt::format("rank-{}.{}", rank, topic);
}

void Rendezvous::post(std::string_view topic, const std::string& text) const {
  write_file(file_of(member_.rank, topic), text);
}

bool Rendezvous::has_ended() const {
  std::error_code error;
  return !fs::exists(file_of(member_.rank, kHere), error) && !error;
}

/// The more ranks look into the folder, the less often each does.
Seconds Rendezvous::pause() const {
  const Seconds gap(std::clamp(2e-3 * member_.ranks, 0.02, 2.0));
  std::this_thread::sleep_for(gap);
  return gap;
}

// Time is added up by looks, so that a job may be suspended.
bool Rendezvous::is_alive(int rank, Seconds since_last_look) {
  std::ifstream in(file_of(rank, kHere));
  std::string beat;
  in >> beat;
  Pulse& seen = pulses_[rank];
  seen.unchanged_for = beat == seen.last ? seen.unchanged_for + since_last_look : Seconds(0);
  seen.last = beat;
  return in.is_open() && seen.unchanged_for < kDeadAfter;
}

std::optional<Attendance> Rendezvous::await(std::string_view topic, Seconds patience) {
  Seconds left = patience;
  for (Seconds gap{0};; left -= gap = pause()) {
    left = was_interrupted(interrupts_) ? std::min(left, kAfterInterrupt) : left;
    const std::set<fs::path> files = files_in(folder_);
    for (const fs::path& file : files) {
      member_.ranks = std::max(member_.ranks, member_.may_have_more ? rank_of_file(file) + 1 : 0);
    }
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

bool Rendezvous::elect_leader() {
  // A link is made whole or not at all, on any file system.
  const fs::path chair = folder_ / kChair;
  Seconds left = Seconds::max();
  for (Seconds gap{0}; !has_ended() && left > Seconds(0); left -= gap = pause()) {
    left = was_interrupted(interrupts_) ? std::min(left, kLatestArrival) : left;
    std::error_code error;
    const fs::path saved = file_of(member_.rank, kSaved);
    if (fs::exists(saved, error)) {
      return false;
    }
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
      // The last holder may have saved and left since the look above.
      return !fs::exists(saved, error);
    }
  }
  return false;
}

void Rendezvous::adjourn(const std::vector<int>& saved_ranks) const {
  for (const int rank : saved_ranks) {
    // Without its mark, a rank only saves the result again.
    std::ofstream(file_of(rank, kSaved)).close();
  }
}

bool Rendezvous::was_adjourned() const {
  return std::ranges::any_of(files_in(folder_),
                             [](const fs::path& file) { return has_topic(file, kSaved); });
}

void Rendezvous::clear_earlier_meetings() const {
  const std::string own = folder_.string();
  for (const fs::path& other : files_in(folder_.parent_path())) {
    if (other == folder_ || other.string().size() != own.size() ||
        !other.string().starts_with(own.substr(0, own.rfind('-')))) {
      continue;
    }
    const std::set<fs::path> files = files_in(other);
    if (!files.empty() && std::ranges::all_of(files, [&](const fs::path& file) {
          return file.filename() == kChair || was_saved_and_left(file, files);
        })) {
      std::error_code ignored;
      fs::remove_all(other, ignored);
    }
  }
}

void Rendezvous::end() {
  const fs::path aside = fs::path(folder_) += fmt::format(".{}", member_.rank);
  std::error_code ignored;
  fs::rename(folder_, aside, ignored);
  fs::remove_all(aside, ignored);
}

}  // namespace roofline::analysis
