// Runs single instructions on this CPU, but on registers and an operand that are kept in memory.
#include "targets/x86/limiters/stubs.hpp"

#include <sys/mman.h>
#include <xbyak/xbyak.h>

#include "roofline/model/error.hpp"

namespace roofline::x86 {
namespace {

constexpr std::size_t kMostStubBytes = 512;
constexpr std::size_t kDataBytes = 4096;

/// Its type differs between the versions of Xbyak.
using RelativeAddress = decltype(Xbyak::util::rip + std::declval<const void*>());

class StubWriter : public Xbyak::CodeGenerator {
 public:
  /// The code is written at `place`, and runs `shift` bytes from there.
  StubWriter(std::uint8_t* place, std::ptrdiff_t shift, const InstructionForm& form)
      : CodeGenerator(kMostStubBytes, place), shift_(shift), form_(&form) {
    for (const ZydisDecodedOperand& operand : form.instruction.operands()) {
      const ZydisRegister name = machine_code::register_of(operand);
      if (const std::optional<int> bit = bit_of(name)) {
        named_ |= only(*bit);
        widths_.at(*bit) = std::max<int>(widths_.at(*bit),
                                         ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name));
      }
    }
  }

  void write(CpuState& state, const void* operand, std::span<std::uint64_t> own_registers) {
    constexpr RegisterSet kGeneral = only(kFirstVector) - 1;
    if ((named_ & only(kFlagsBit)) != 0) {
      push(qword[at(&state.flags)]);
      popf();
    }
    for_each_bit(named_ & kGeneral,
                 [&](int bit) { mov(ptr[at(&own_registers[bit])], Xbyak::Reg64(bit)); });
    for_each_bit(named_, [&](int bit) { move(state, bit, /*is_load=*/true); });
    write_instruction(operand);
    for_each_bit(form_->outputs, [&](int bit) { move(state, bit, /*is_load=*/false); });
    for_each_bit(named_ & kGeneral,
                 [&](int bit) { mov(Xbyak::Reg64(bit), ptr[at(&own_registers[bit])]); });
    if ((form_->outputs & only(kFlagsBit)) != 0) {
      pushf();
      pop(qword[at(&state.flags)]);
    }
    if (!is_legacy() && form_->effect.is_numeric) {
      vzeroupper();
    }
    ret();
  }

 private:
  [[nodiscard]] bool is_legacy() const {
    return form_->instruction.decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
  }

  /// Relative addresses are worked out for the place where the code is written.
  [[nodiscard]] RelativeAddress at(const void* data) const {
    return rip + std::bit_cast<const void*>(std::bit_cast<std::ptrdiff_t>(data) - shift_);
  }

  void write_instruction(const void* operand) {
    if (form_->memory() == nullptr) {
      db(form_->instruction.bytes().data(), form_->instruction.bytes().size());
      return;
    }
    const auto end = std::bit_cast<std::ptrdiff_t>(getCurr()) + shift_ +
                     std::ssize(form_->redirected(InstructionForm::Base::relative, 0));
    const std::vector<std::uint8_t> bytes =
        form_->redirected(InstructionForm::Base::relative,
                          static_cast<std::int32_t>(std::bit_cast<std::ptrdiff_t>(operand) - end));
    db(bytes.data(), bytes.size());
  }

  void move(CpuState& state, int bit, bool is_load) {
    if (bit < kFirstVector) {
      const Xbyak::Address home = ptr[at(&state.general.at(bit))];
      is_load ? mov(Xbyak::Reg64(bit), home) : mov(home, Xbyak::Reg64(bit));
    } else if (bit < kFirstMask) {
      move_vector(state.vectors.at(bit - kFirstVector).data(), bit, is_load);
    } else if (bit < kFlagsBit) {
      const Xbyak::Address home = ptr[at(&state.masks.at(bit - kFirstMask))];
      const Xbyak::Opmask mask(bit - kFirstMask);
      is_load ? kmovq(mask, home) : kmovq(home, mask);
    }
  }

  void move_vector(const std::uint8_t* home, int bit, bool is_load) {
    const int bits = widths_.at(bit);
    const Xbyak::Xmm own(bits == 128   ? Xbyak::Operand::XMM
                         : bits == 256 ? Xbyak::Operand::YMM
                                       : Xbyak::Operand::ZMM,
                         bit - kFirstVector);
    if (is_legacy()) {
      is_load ? movups(own, ptr[at(home)]) : movups(ptr[at(home)], own);
    } else if (is_load) {
      vmovups(own, ptr[at(home)]);
    } else {
      vmovups(ptr[at(home)], own);
      // The instruction has cleared the rest of the register.
      vxorps(xmm_spare(), xmm_spare(), xmm_spare());
      for (int byte = bits / 8; byte < 64; byte += 16) {
        vmovups(ptr[at(home + byte)], xmm_spare());
      }
    }
  }

  [[nodiscard]] Xbyak::Xmm xmm_spare() const {
    return Xbyak::Xmm(std::countr_one(named_ >> static_cast<unsigned>(kFirstVector)));
  }

  std::ptrdiff_t shift_;
  const InstructionForm* form_;
  RegisterSet named_ = 0;
  std::array<int, kRegisterBits> widths_{};
};

}  // namespace

Stubs::Stubs() {
  static_assert(sizeof(Data) <= kDataBytes);
  void* all = mmap(nullptr, (2 * kCodeBytes) + kDataBytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (all == MAP_FAILED) {
    throw Error("there is no memory for the emulator");
  }
  to_run_ = static_cast<std::uint8_t*>(all);
  data_ = new (to_run_ + kCodeBytes) Data{};
  to_write_ = to_run_ + kCodeBytes + kDataBytes;
  // Shared memory without a file is under no limit on the size of files.
  if (mmap(to_write_, kCodeBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED,
           -1, 0) == MAP_FAILED ||
      mremap(to_write_, 0, kCodeBytes, MREMAP_MAYMOVE | MREMAP_FIXED, to_run_) == MAP_FAILED ||
      mprotect(to_run_, kCodeBytes, PROT_READ | PROT_EXEC) != 0) {
    munmap(to_run_, (2 * kCodeBytes) + kDataBytes);
    throw Error("this system forbids generated code");
  }
}

Stubs::~Stubs() {
  munmap(to_run_, (2 * kCodeBytes) + kDataBytes);
}

Stubs::Stub Stubs::add(const InstructionForm& form) {
  if (used_ + kMostStubBytes > kCodeBytes) {
    return nullptr;
  }
  StubWriter writer(to_write_ + used_, to_run_ - to_write_, form);
  writer.write(data_->state, data_->operand.data(), data_->own_registers);
  const auto stub = reinterpret_cast<Stub>(to_run_ + used_);
  used_ += writer.getSize();
  return stub;
}

}  // namespace roofline::x86
