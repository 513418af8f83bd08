// Adds what was counted to a kernel's work.
#include "roofline/model/counted_item.hpp"

namespace roofline {

void add(Workload& work, const CountedItem& item, double amount) {
  if (amount == 0) {
    return;
  }
  switch (item.kind) {
    case CountedItem::Kind::operation:
      work.operations[item.operation] += amount;
      break;
    case CountedItem::Kind::chained_step:
      work.chained_steps[item.operation] += amount;
      break;
    case CountedItem::Kind::product:
      work.product_ops[item.operation.dtype] += amount;
      break;
    case CountedItem::Kind::bytes_read:
      work.bytes[item.level].read += amount;
      break;
    case CountedItem::Kind::bytes_written:
      work.bytes[item.level].written += amount;
      break;
    case CountedItem::Kind::math_call:
      work.math_calls[item.name] += amount;
      break;
    case CountedItem::Kind::call:
      work.uncounted_calls[item.name] += amount;
      break;
    case CountedItem::Kind::uncounted:
      work.uncounted_instructions[item.name] += amount;
      break;
    case CountedItem::Kind::entry:
    case CountedItem::Kind::pass:
    case CountedItem::Kind::exit:
      break;
  }
}

}  // namespace roofline
