#include "stacks/wait_hooks.h"

#include <pthread.h>

#include <atomic>

#include "io/hook.h"

namespace perfgate {
namespace {

constinit std::atomic<bool> shields_waits = false;
constinit thread_local EndedWait ended_wait;

/// It is part of the hook, whose return address it takes.
[[gnu::always_inline]] inline long call_shielded(HookedFunction next, const HookWords& words) {
  if (!shields_waits.load(std::memory_order_relaxed)) [[likely]] {
    return std::apply(next, words);
  }
  sigset_t ours;
  sigset_t before;
  sigemptyset(&ours);
  sigaddset(&ours, kSampleSignal);
  pthread_sigmask(SIG_BLOCK, &ours, &before);
  const long result = std::apply(next, words);
  if (sigismember(&before, kSampleSignal) == 0) {
    ended_wait = {reinterpret_cast<std::uintptr_t>(next),
                  reinterpret_cast<std::uintptr_t>(__builtin_return_address(0))};
    pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
    ended_wait = {};
  }
  return result;
}

/// For a wait that is given a set of signals, as its word `Index`: the mask to wait under, which
/// would let the sampler's in, or the signals to wait for.
template <std::size_t Index>
[[gnu::always_inline]] inline long call_with_set(HookedFunction next, HookWords words,
                                                 int (*change)(sigset_t*, int)) {
  sigset_t changed;
  if (long& set = std::get<Index>(words); set != 0 && shields_waits) {
    changed = *reinterpret_cast<const sigset_t*>(set);  // NOLINT(performance-no-int-to-ptr)
    change(&changed, kSampleSignal);
    set = reinterpret_cast<long>(&changed);
  }
  return call_shielded(next, words);
}

}  // namespace

void shield_waits() { shields_waits = true; }

EndedWait wait_just_ended() { return ended_wait; }

}  // namespace perfgate

// Those that signal(7) lists as never restarted, and those that can end with part of their work
// done. Locks, condition variables and waits for a child go on by themselves.
#define PERFGATE_WAIT(name) PERFGATE_HOOK(name, perfgate::call_shielded(next, words))
PERFGATE_WAIT(sleep)
PERFGATE_WAIT(usleep)
PERFGATE_WAIT(nanosleep)
PERFGATE_WAIT(clock_nanosleep)
PERFGATE_WAIT(pause)
PERFGATE_WAIT(poll)
PERFGATE_WAIT(__poll_chk)
PERFGATE_WAIT(select)
PERFGATE_WAIT(epoll_wait)
PERFGATE_WAIT(sem_timedwait)
PERFGATE_WAIT(semop)
PERFGATE_WAIT(semtimedop)
PERFGATE_WAIT(msgrcv)
PERFGATE_WAIT(msgsnd)
PERFGATE_WAIT(accept)
PERFGATE_WAIT(accept4)
PERFGATE_WAIT(connect)
PERFGATE_WAIT(read)
PERFGATE_WAIT(__read_chk)
PERFGATE_WAIT(readv)
PERFGATE_WAIT(recv)
PERFGATE_WAIT(__recv_chk)
PERFGATE_WAIT(recvfrom)
PERFGATE_WAIT(__recvfrom_chk)
PERFGATE_WAIT(recvmsg)
PERFGATE_WAIT(write)
PERFGATE_WAIT(writev)
PERFGATE_WAIT(send)
PERFGATE_WAIT(sendto)
PERFGATE_WAIT(sendmsg)
PERFGATE_WAIT(recvmmsg)
PERFGATE_WAIT(sendmmsg)
#if __GLIBC_PREREQ(2, 30)
PERFGATE_WAIT(sem_clockwait)
#endif

#define PERFGATE_SET_WAIT(name, index, change) \
  PERFGATE_HOOK(name, perfgate::call_with_set<index>(next, words, change))
PERFGATE_SET_WAIT(sigwait, 0, sigdelset)
PERFGATE_SET_WAIT(sigwaitinfo, 0, sigdelset)
PERFGATE_SET_WAIT(sigtimedwait, 0, sigdelset)
PERFGATE_SET_WAIT(sigsuspend, 0, sigaddset)
PERFGATE_SET_WAIT(ppoll, 3, sigaddset)
PERFGATE_SET_WAIT(__ppoll_chk, 3, sigaddset)
PERFGATE_SET_WAIT(pselect, 5, sigaddset)
PERFGATE_SET_WAIT(epoll_pwait, 4, sigaddset)
#if __GLIBC_PREREQ(2, 35)
PERFGATE_SET_WAIT(epoll_pwait2, 4, sigaddset)
#endif
