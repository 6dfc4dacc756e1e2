// The card's streams, events and graphs, with the runtime's calls for them.

#include "card.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "behaviour.h"
#include "clock.h"
#include "tracing.h"

// CUDA's headers leave these types to the driver.
struct CUgraph_st {
  std::vector<mock_gpu::Work> work;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::uint32_t id = 0;
  std::int64_t end_ns = 0;
  cudaGraph_t capture = nullptr;
};

struct CUevent_st {
  std::int64_t reached_ns = 0;  ///< 0 until it is recorded.
};

namespace mock_gpu {
namespace {

constexpr double kLaunchNs = 5000;
constexpr std::int64_t kMarkNs = 500;
/// A host that gets further ahead than this many launches is held.
constexpr std::size_t kQueueLength = 1024;
constexpr double kFlopsPerNs = 50'000;
constexpr std::int64_t kThrottlePeriodNs = 50'000'000;
constexpr double kThrottledSpeed = 0.6;

/// The first word of each block of a list points to the next.
void push_block(void*& list, double bytes) {
  if (bytes > 0) {
    void* const block = std::malloc(std::max(static_cast<std::size_t>(bytes), sizeof(void*)));
    *static_cast<void**>(block) = std::exchange(list, block);
  }
}

/// What a driver does in its process, apart from the heap.
void take_from_process(std::size_t launch) {
  constexpr std::size_t kMappingLaunches = 300;
  if (const auto bytes = static_cast<std::size_t>(behaviour().mapped_bytes); bytes > 0) {
    for (const int access : {PROT_NONE, launch < kMappingLaunches ? PROT_READ : PROT_NONE}) {
      [[maybe_unused]] void* const kept =
          mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
  }
  if (launch == 0 && behaviour().spinning_thread > 0) {
    std::thread spinner([] {
      while (true) {
        sched_yield();
      }
    });
    pthread_setname_np(spinner.native_handle(), "cuda-EvtHandlr");
    spinner.detach();
  }
}

struct Card {
  CUstream_st& at(cudaStream_t stream) {
    const bool is_default =
        stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    return is_default ? streams.front() : *stream;
  }

  /// Gives the end of the work whose place in the queue this takes.
  std::int64_t run(CUstream_st& stream, const Work& work) {
    const std::int64_t start_ns = std::max(now_ns(), stream.end_ns);
    stream.end_ns =
        start_ns + std::llround(work.rated_ns / (work.follows_clock ? card_speed() : 1));
    trace({work, stream.id, start_ns, stream.end_ns});
    push_block(blocks_of_launches, behaviour().launch_bytes);
    push_block(leaked_blocks, behaviour().leaked_bytes);
    take_from_process(launches);
    return std::exchange(queue.at(launches++ % kQueueLength), stream.end_ns);
  }

  std::mutex mutex;
  std::deque<CUstream_st> streams{1};
  std::array<std::int64_t, kQueueLength> queue{};
  std::size_t launches = 0;
  std::int64_t start_ns = now_ns();
  void* blocks_of_launches = nullptr;
  void* leaked_blocks = nullptr;
};

/// Never destroyed, since libraries use the card from their own destructors.
Card& card() {
  static Card& instance = *new Card();
  return instance;
}

auto with_stream(cudaStream_t stream, const auto& action) {
  const std::scoped_lock lock(card().mutex);
  return action(card().at(stream));
}

void pay_for_launch() {
  work_until(now_ns() +
             std::llround(kLaunchNs * (has_traced() ? behaviour().traced_launch_factor : 1)));
}

cudaError_t query(std::int64_t time_ns) {
  spend(kMarkNs);
  return now_ns() < time_ns ? cudaErrorNotReady : cudaSuccess;
}

}  // namespace

Work arithmetic(const char* name, double flops) {
  return {name, kLeastWorkNs + flops / kFlopsPerNs};
}

double card_speed() {
  const auto phase = static_cast<double>((now_ns() - card().start_ns) % kThrottlePeriodNs);
  const bool throttled = phase < behaviour().throttled_share * kThrottlePeriodNs;
  return behaviour().speed * (throttled ? kThrottledSpeed : 1);
}

void launch(cudaStream_t stream, const Work& work) {
  pay_for_launch();
  work_until(with_stream(stream, [&](CUstream_st& own) -> std::int64_t {
    if (own.capture == nullptr) {
      return card().run(own, work);
    }
    own.capture->work.push_back(work);
    return 0;
  }));
}

std::int64_t end_of(cudaStream_t stream) {
  return std::max(now_ns(), with_stream(stream, [](CUstream_st& own) { return own.end_ns; }));
}

void synchronize_until(std::int64_t time_ns) {
  work_until(time_ns);
  const std::scoped_lock lock(card().mutex);
  for (void*& list = card().blocks_of_launches; list != nullptr;) {
    std::free(std::exchange(list, *static_cast<void**>(list)));
  }
}

}  // namespace mock_gpu

using namespace mock_gpu;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's are in camel case.
extern "C" {

cudaError_t cudaDeviceSynchronize() {
  synchronize_until(with_stream(nullptr, [](CUstream_st& /*any*/) {
    return std::ranges::max(card().streams, {}, &CUstream_st::end_ns).end_ns;
  }));
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  const std::scoped_lock lock(card().mutex);
  *stream = &card().streams.emplace_back();
  (*stream)->id = card().streams.size();
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  synchronize_until(end_of(stream));
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return query(end_of(stream)); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  spend(kMarkNs);
  with_stream(stream,
              [&](CUstream_st& own) { own.end_ns = std::max(own.end_ns, event->reached_ns); });
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st();
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  spend(kMarkNs);
  event->reached_ns = end_of(stream);
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return query(event->reached_ns); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  synchronize_until(event->reached_ns);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (start == nullptr || end == nullptr || start->reached_ns == 0 || end->reached_ns == 0) {
    return fail(cudaErrorInvalidResourceHandle);
  }
  if (now_ns() < std::max(start->reached_ns, end->reached_ns)) {
    return fail(cudaErrorNotReady);
  }
  *milliseconds = static_cast<float>(end->reached_ns - start->reached_ns) / 1e6F;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  with_stream(stream, [](CUstream_st& own) { own.capture = new CUgraph_st(); });
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = with_stream(stream, [](CUstream_st& own) { return std::exchange(own.capture, {}); });
  return cudaSuccess;
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*dependencies*/,
                                     const cudaGraphEdgeData** /*edges*/, size_t* dependencies) {
  cudaGraph_t capture = with_stream(stream, [](CUstream_st& own) { return own.capture; });
  *status = capture == nullptr ? cudaStreamCaptureStatusNone : cudaStreamCaptureStatusActive;
  if (id != nullptr) {
    *id = reinterpret_cast<std::uintptr_t>(capture);
  }
  if (graph != nullptr) {
    *graph = capture;
  }
  if (dependencies != nullptr) {
    *dependencies = 0;
  }
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* /*nodes*/, size_t* count) {
  *count = graph->work.size();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  pay_for_launch();
  for (const Work& work : executable->work) {
    work_until(with_stream(stream, [&](CUstream_st& own) { return card().run(own, work); }));
  }
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
