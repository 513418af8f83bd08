// The machine code of compute probes on vector and general registers.
#include "targets/x86/compute_code.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "roofline/error.hpp"
#include "targets/x86/schedule.hpp"
#include "targets/x86/tile_code.hpp"

namespace roofline::x86 {
namespace {

struct alignas(64) RegisterFile {
  std::array<Vector, 32> registers;
};

RegisterFile starting_values() {
  std::array<std::uint16_t, sizeof(RegisterFile) / 2> words{};
  for (std::size_t i = 0; i < words.size(); ++i) {
    words.at(i) = plain_number(i);
  }
  return std::bit_cast<RegisterFile>(words);
}

/// `void (RegisterFile*, uint64_t iterations)`: loads the registers, loops, and stores them back.
class RegisterLoop final : public ComputeCode {
 public:
  explicit RegisterLoop(Schedule schedule)
      : schedule_(std::move(schedule)),
        general_(schedule_.lines.front().instruction->general),
        widest_bits_(std::ranges::max(schedule_.lines, {}, &Line::width_bits).width_bits) {
    const std::vector<Xbyak::Reg64> saved =
        general_ ? std::vector{rbx, r12, r13, r14, r15} : std::vector<Xbyak::Reg64>{};
    std::ranges::for_each(saved, [this](const auto& reg) { push(reg); });
    move_registers(true);
    Xbyak::Label loop;
    align(64);
    L(loop);
    for (const Line& line : schedule_.lines) {
      const Instruction& row = *line.instruction;
      const int bits = general_ ? row.lane_bits : line.width_bits;
      (schedule_.avx && !general_ ? row.avx : row.legacy)(
          *this, reg(line.destination, bits), reg(line.first, bits), reg(line.second, bits));
    }
    dec(rsi);
    jnz(loop);
    move_registers(false);
    std::for_each(saved.rbegin(), saved.rend(), [this](const auto& reg) { pop(reg); });
    finish(schedule_.avx);
  }

  [[nodiscard]] double ops_per_iteration() const override { return schedule_.ops; }

  void run(std::uint64_t iterations) const override { static_cast<void>(result_of(iterations)); }

  void check() const override {
    constexpr int kIterations = 2;
    RegisterFile expected = start_;
    // What an instruction leaves beyond its own lanes differs by encoding, and is not compared.
    std::array<int, 32> defined_bytes{};
    for (int i = 0; i < kIterations; ++i) {
      for (const Line& line : schedule_.lines) {
        defined_bytes.at(line.destination) = interpret(line, expected);
      }
    }
    const RegisterFile found = result_of(kIterations);
    for (int i = 0; i < schedule_.registers; ++i) {
      if (std::memcmp(found.registers.at(i).data(), expected.registers.at(i).data(),
                      defined_bytes.at(i)) != 0) {
        throw Error("the probe computed a wrong result");
      }
    }
  }

 private:
  [[nodiscard]] RegisterFile result_of(std::uint64_t iterations) const {
    RegisterFile file = start_;
    getCode<void (*)(RegisterFile*, std::uint64_t)>()(&file, iterations);
    return file;
  }

  /// Returns how many bytes it wrote.
  [[nodiscard]] int interpret(const Line& line, RegisterFile& file) const {
    const int lanes = std::max(1, line.width_bits / line.instruction->lane_bits);
    const Vector first = file.registers.at(line.first);
    const Vector second = file.registers.at(line.second);
    Vector& destination = file.registers.at(line.destination);
    for (int lane = 0; lane < lanes; ++lane) {
      line.instruction->reference(destination, first, second, lane);
    }
    if (schedule_.avx) {
      std::fill(destination.begin() + (std::max(128, line.width_bits) / 8), destination.end(), 0);
    }
    return lanes * line.instruction->lane_bits / 8;
  }

  [[nodiscard]] Xbyak::Reg reg(int index, int bits) const {
    if (general_) {
      return std::array{rax, rcx, rdx, rbx, r8, r9, r10, r11, r12, r13, r14, r15}
          .at(index)
          .changeBit(bits);
    }
    return vector_register(index, bits);
  }

  void move_registers(bool load) {
    for (int i = 0; i < schedule_.registers; ++i) {
      const Xbyak::Address home = ptr[rdi + (i * sizeof(Vector))];
      const Xbyak::Xmm vector = vector_register(i, widest_bits_);
      if (general_) {
        load ? mov(reg(i, 64), home) : mov(home, reg(i, 64));
      } else if (schedule_.avx) {
        load ? vmovaps(vector, home) : vmovaps(home, vector);
      } else {
        load ? movaps(vector, home) : movaps(home, vector);
      }
    }
  }

  RegisterFile start_ = starting_values();
  Schedule schedule_;
  bool general_;
  int widest_bits_;
};

}  // namespace

std::vector<std::shared_ptr<const ComputeCode>> compute_code(const ComputeCeiling& shape,
                                                             Capabilities capabilities) {
  std::vector<std::shared_ptr<const ComputeCode>> variants;
  if (shape.op == Sequence::mix) {
    for (const Schedule& variant : schedules(shape.mix, capabilities)) {
      variants.push_back(std::make_shared<RegisterLoop>(variant));
    }
  }
  for (const Form& form : forms_for(capabilities)) {
    if (form.recipe->dtype == shape.dtype && form.recipe->op == shape.op &&
        form.width_bits == shape.width_bits &&
        shape_of(form, capabilities).instruction == shape.instruction) {
      variants.push_back(shape.unit == Unit::matrix
                             ? tile_code(shape.instruction)
                             : std::make_shared<RegisterLoop>(schedule(form, capabilities)));
    }
  }
  return variants;
}

}  // namespace roofline::x86
