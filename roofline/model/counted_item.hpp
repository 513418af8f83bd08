// A thing that the counters of IR, machine code and PTX count.
#pragma once

#include "roofline/model/workload.hpp"

namespace roofline {

struct CountedItem {
  enum class Kind : std::uint8_t {
    operation,
    chained_step,  ///< An operation that the loop's next pass waits for.
    product,       ///< Operations, counted already, that multiply two loaded values.
    bytes_read,
    bytes_written,
    math_call,
    call,       ///< Of code that is not counted.
    uncounted,  ///< An instruction whose work is not known.
    entry,      ///< A call or launch of the kernel itself, which is no work.
    pass,  ///< Of the innermost loop that `name` numbers. Like an `exit` of it, that is no work.
    exit,
  };

  Kind kind = Kind::operation;
  OpKind operation;
  Level level = Level::l1;
  std::string name;  ///< Of the function or the instruction.

  auto operator<=>(const CountedItem&) const = default;
};

/// Built programs hold these names.
inline constexpr auto kItemKinds = std::to_array<Named<CountedItem::Kind>>({
    {CountedItem::Kind::operation, "operation"},
    {CountedItem::Kind::chained_step, "chained"},
    {CountedItem::Kind::product, "product"},
    {CountedItem::Kind::bytes_read, "read"},
    {CountedItem::Kind::bytes_written, "written"},
    {CountedItem::Kind::math_call, "math"},
    {CountedItem::Kind::call, "call"},
    {CountedItem::Kind::uncounted, "uncounted"},
    {CountedItem::Kind::entry, "entry"},
    {CountedItem::Kind::pass, "pass"},
    {CountedItem::Kind::exit, "exit"},
});

constexpr const auto& table_of(CountedItem::Kind /*tag*/) {
  return kItemKinds;
}

void add(Workload& work, const CountedItem& item, double amount);

}  // namespace roofline
