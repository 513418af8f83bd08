// Tables of what intrinsics and library functions compute.
#include "features/ir/meanings.hpp"

#include <llvm/ADT/StringExtras.h>

#include <array>
#include <span>

#include "features/runtime/abi.hpp"

namespace roofline::ir {

using namespace llvm;

namespace {

/// `words` are separated by spaces. The first row that matches wins.
struct IntrinsicRow {
  StringLiteral words;
  std::optional<Meaning> meaning;
};

constexpr auto kGeneric = std::to_array<IntrinsicRow>({
    {"fma fmuladd", Meaning{Op::fma, 2}},
    {"fadd fsub add sadd uadd ssub usub", Meaning{Op::add}},
    {"fmul mul smul umul", Meaning{Op::mul}},
    {"fdiv", Meaning{Op::div}},
    {"sqrt", Meaning{Op::sqrt}},
    {"fabs abs copysign", Meaning{Op::sign}},
    {"minnum maxnum minimum maximum minimumnum maximumnum fmin fmax fminimum fmaximum smin smax "
     "umin umax scmp ucmp fcmp fcmps is",
     Meaning{Op::compare}},
    {"floor ceil trunc rint nearbyint round roundeven lrint llrint lround llround fptosi fptoui "
     "sitofp uitofp fpext fptrunc canonicalize",
     Meaning{Op::convert}},
    {"ctpop ctlz cttz bswap bitreverse fshl fshr and or xor", Meaning{Op::logic}},
    {"reverse splice insert extract compress interleave2 deinterleave2", Meaning{Op::shuffle}},
});

// Parts of a name. Complex fp16 products have no row, so they are reported as uncounted.
constexpr auto kX86Intrinsics = std::to_array<IntrinsicRow>({
    {".cph .csh", std::nullopt},
    {"pmadd.ub.sw pmaddubs.w", Meaning{Op::dot, 4, DType::int8}},
    {"pmadd.wd pmaddw.d vpdpw", Meaning{Op::dot, 4, DType::int16}},
    {"vpdpb", Meaning{Op::dot, 8, DType::int8}},
    {"dpbf16ps", Meaning{Op::dot, 4, DType::bf16}},
    {"vdpphps", Meaning{Op::dot, 4, DType::fp16}},
    {".dpps .dppd .dp.ps", Meaning{Op::dot, 2}},
    {"vfmadd vpmadd52", Meaning{Op::fma, 2}},
    {"addsub hadd hsub .add. .sub. pavg", Meaning{Op::add}},
    {".mul. pmul", Meaning{Op::mul}},
    {".div. rcp", Meaning{Op::div}},
    {"sqrt", Meaning{Op::sqrt}},
    {".max. .min. cmp comi test movmsk fpclass", Meaning{Op::compare}},
    {"cvt .round. rndscale pack pmov", Meaning{Op::convert}},
    {"perm shuf blend expand compress insertps", Meaning{Op::shuffle}},
    {"psign", Meaning{Op::sign}},
    {"psll psrl psra pternlog", Meaning{Op::logic}},
});

constexpr StringLiteral kMathFunctions =
    "sin cos tan sincos asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp10 expm1 "
    "log log2 log10 log1p logb pow powi cbrt hypot erf erfc tgamma lgamma fmod frem remainder "
    "remquo modf frexp ldexp scalbn fdim j0 j1 jn y0 y1 yn cabs carg cexp clog cpow csqrt csin "
    "ccos "
    "ctan __divsc3 __divdc3 __divxc3 __mulsc3 __muldc3 __mulxc3";

constexpr StringLiteral kWaitingFunctions =
    "__kmpc_fork_call __kmpc_barrier __kmpc_cancel_barrier __kmpc_omp_taskwait pthread_join "
    "pthread_barrier_wait pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait sem_wait "
    "thrd_join sleep usleep nanosleep clock_nanosleep pause wait waitpid _ZNSt6thread4joinEv "
    "pthread_mutex_lock pthread_rwlock_rdlock pthread_rwlock_wrlock sched_yield __kmpc_critical "
    "__kmpc_reduce __kmpc_end_reduce __kmpc_copyprivate __kmpc_end_taskgroup __kmpc_ordered "
    "omp_set_lock "
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE";

constexpr StringLiteral kLeavingFunctions =
    "exit _exit _Exit quick_exit pthread_exit execl execle execlp execv execve execvp "
    "_FortranAProgramEndStatement _FortranAStopStatement _FortranAStopStatementText";

bool lists(StringRef words, StringRef word) {
  return is_contained(split(words, ' '), word);
}

/// Also with the suffix of the float variant, and of long double if `suffixes` has it.
bool lists_variant(StringRef words, StringRef word, StringRef suffixes) {
  return lists(words, word) ||
         (!word.empty() && suffixes.contains(word.back()) && lists(words, word.drop_back()));
}

template <class Matches>
std::optional<Meaning> first_match(std::span<const IntrinsicRow> rows, const Matches& matches) {
  for (const IntrinsicRow& row : rows) {
    if (any_of(split(row.words, ' '), matches)) {
      return row.meaning;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Meaning> generic_meaning(StringRef name) {
  return first_match(kGeneric, [&](StringRef word) { return lists_variant(word, name, "f"); });
}

std::optional<Meaning> x86_intrinsic_meaning(StringRef name) {
  return first_match(kX86Intrinsics, [&](StringRef word) { return name.contains(word); });
}

std::optional<std::string> math_function(StringRef symbol) {
  // The vector function ABI names them _ZGV<isa><mask><lanes><parameters>_<scalar name>.
  if (symbol.consume_front("_ZGV")) {
    symbol = symbol.split('_').second;
  }
  return lists_variant(kMathFunctions, symbol, "fl") ? std::optional(symbol.str()) : std::nullopt;
}

Transfer transfer_to(StringRef symbol) {
  if (lists(kWaitingFunctions, symbol) || symbol.contains("_M_futex_wait")) {
    return Transfer::waiting;
  }
  return lists(kLeavingFunctions, symbol) || symbol.starts_with(abi::kFunctionPrefix)
             ? Transfer::leaving
             : Transfer::uncounted;
}

}  // namespace roofline::ir
