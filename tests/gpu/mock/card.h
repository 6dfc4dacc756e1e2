#pragma once

// The card: streams of work that computes nothing, and only takes time.

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

namespace mock_gpu {

inline constexpr double kRatedMhz = 1980;
/// The least that a kernel, copy or fill takes.
inline constexpr double kLeastWorkNs = 2000;
inline constexpr double kBytesPerNs = 3000;

/// A kernel, copy or fill.
struct Work {
  enum class Kind : std::uint8_t { kKernel, kCopy, kFill };

  const char* name = "";
  double rated_ns = 0;  ///< At the rated clock.
  bool follows_clock = true;
  Kind kind = Kind::kKernel;
  /// For a copy.
  cudaMemoryType from = cudaMemoryTypeDevice;
  cudaMemoryType to = cudaMemoryTypeDevice;
};

/// A library's kernel that does this much arithmetic.
Work arithmetic(const char* name, double flops);

/// Over the rated speed, at present.
double card_speed();

/// Queues the work, or adds it to the graph that the stream is capturing.
void launch(cudaStream_t stream, const Work& work);
/// When a stream's queued work ends, or now if it has none.
std::int64_t end_of(cudaStream_t stream);
/// Holds the host until then, as every synchronising call does.
void synchronize_until(std::int64_t time_ns);

/// Makes it the calling thread's last error, and gives it back.
cudaError_t fail(cudaError_t error);

}  // namespace mock_gpu
