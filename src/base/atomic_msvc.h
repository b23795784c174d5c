// base/atomic.h for Microsoft's compiler, from version 19.39 on, for objects of 1 to 8 bytes.
// Every write is a full barrier, and the build's /volatile:ms gives a volatile load acquire order.
#ifndef GY_BASE_ATOMIC_MSVC_H
#define GY_BASE_ATOMIC_MSVC_H

#include <intrin.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t load_sized(const volatile void* address, size_t size) {
  return size == 1   ? *(const volatile uint8_t*)address
         : size == 2 ? *(const volatile uint16_t*)address
         : size == 4 ? *(const volatile uint32_t*)address
                     : *(const volatile uint64_t*)address;
}

// Calls the variant of `intrinsic` for operands of `size` bytes. The macro `arguments` expands to
// the argument list, cast to the operand type.
#define CALL_SIZED_INTRINSIC(intrinsic, arguments)         \
  (size == 1   ? (uint8_t)intrinsic##8(arguments(char))    \
   : size == 2 ? (uint16_t)intrinsic##16(arguments(short)) \
   : size == 4 ? (uint32_t)intrinsic(arguments(long))      \
               : (uint64_t)intrinsic##64(arguments(int64_t)))
#define WRITE_ARGUMENTS(type) (volatile type*)address, (type)value
#define COMPARE_ARGUMENTS(type) WRITE_ARGUMENTS(type), (type)comparand

static inline uint64_t exchange_sized(volatile void* address, size_t size, uint64_t value) {
  return CALL_SIZED_INTRINSIC(_InterlockedExchange, WRITE_ARGUMENTS);
}

static inline uint64_t add_sized(volatile void* address, size_t size, uint64_t value) {
  return CALL_SIZED_INTRINSIC(_InterlockedExchangeAdd, WRITE_ARGUMENTS);
}

static inline uint64_t or_sized(volatile void* address, size_t size, uint64_t value) {
  return CALL_SIZED_INTRINSIC(_InterlockedOr, WRITE_ARGUMENTS);
}

static inline bool compare_exchange_sized(volatile void* address, size_t size, void* expected,
                                          uint64_t value) {
  uint64_t comparand = load_sized(expected, size);
  uint64_t previous = CALL_SIZED_INTRINSIC(_InterlockedCompareExchange, COMPARE_ARGUMENTS);
  if (previous != comparand)
    memcpy(expected, &previous, size);
  return previous == comparand;
}

#define APPLY_SIZED(operation, address, value) \
  ((__typeof__(*(address)))operation(address, sizeof *(address), (uint64_t)(value)))

#define ATOMIC_LOAD(address) ((__typeof__(*(address)))load_sized(address, sizeof *(address)))
#define ATOMIC_LOAD_RELAXED ATOMIC_LOAD
#define ATOMIC_STORE(address, value) ((void)ATOMIC_EXCHANGE(address, value))
#define ATOMIC_STORE_RELAXED ATOMIC_STORE
#define ATOMIC_STORE_RELEASE ATOMIC_STORE
#define ATOMIC_EXCHANGE(address, value) APPLY_SIZED(exchange_sized, address, value)
#define ATOMIC_ADD(address, amount) APPLY_SIZED(add_sized, address, amount)
#define ATOMIC_SUBTRACT(address, amount) APPLY_SIZED(add_sized, address, 0 - (uint64_t)(amount))
#define ATOMIC_OR(address, bits) APPLY_SIZED(or_sized, address, bits)
#define ATOMIC_COMPARE_EXCHANGE(address, expected, value) \
  compare_exchange_sized(address, sizeof *(address), expected, (uint64_t)(value))

static inline void cpu_relax(void) {
#ifdef _M_ARM64
  __isb(_ARM64_BARRIER_SY);
#else
  _mm_pause();
#endif
}

#endif
