#include "steps.h"

#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <dpnn/rnn.h>

#include "code.h"
#include "threads.h"

namespace own_code {
namespace {

std::vector<float> numbers(std::int64_t count) {
  const at::Tensor values = at::rand({count});
  const std::span drawn(values.const_data_ptr<float>(), count);
  return {drawn.begin(), drawn.end()};
}

std::string text_of(std::int64_t length) {
  constexpr std::string_view kLetters = "etaoinshrdlu etaoin 0123 .,;";
  std::string text;
  for (const float draw : numbers(length)) {
    text += kLetters[static_cast<std::size_t>(draw * kLetters.size()) % kLetters.size()];
  }
  return text;
}

Step vector_filter() {
  return [signal = numbers(2048 + 64), taps = numbers(64), result = numbers(2048)]() mutable {
    filter(signal, taps, result);
  };
}

Step tokenizer() {
  return [text = text_of(32768)] { count_tokens(text); };
}

Step memory_bound() {
  constexpr std::int64_t kCount = 4 << 20;
  return [one = numbers(kCount), other = numbers(kCount), result = numbers(kCount)]() mutable {
    add_scaled(one, other, result);
  };
}

Step registered_kernel() {
  const auto kernel = c10::Dispatcher::singleton()
                          .findSchemaOrThrow("own_code::activate", "")
                          .typed<at::Tensor(const at::Tensor&)>();
  return [kernel, values = at::randn({1 << 17})] { kernel.call(values); };
}

Step allocating() {
  std::vector<std::string> words(1000);
  std::ranges::generate(words, [] { return text_of(3); });
  return [words] { count_distinct(words); };
}

Step sorting() {
  return
      [values = numbers(8192), scratch = numbers(8192)]() mutable { median_of(values, scratch); };
}

Step gru() {
  dpnn::GRU layer(torch::nn::GRUOptions(64, 64).batch_first(true));
  const Step train = [layer, input = at::randn({16, 32, 64})]() mutable {
    std::get<0>(layer->forward(input)).sum().backward();
    layer->zero_grad();
  };
  return [train] { run_layer(train); };
}

Step single_operator() {
  const Step softmax = [input = at::randn({128, 256})] { (void)input.softmax(-1); };
  return [softmax] { run_layer(softmax); };
}

Step openmp_threads() {
  const Step layer = [input = at::randn({256, 256})] { (void)input.mm(input).tanh(); };
  return [layer] { run_layer(layer); };
}

Step own_threads() {
  return [helper = std::make_shared<Helper>(),
          texts = std::array{text_of(1 << 17), text_of(1 << 17)}] {
    helper->run_both([&](int part) { count_tokens(texts.at(part)); });
  };
}

/// About a millisecond for each of `Times`, on a Zen 5.
template <int Times>
Step long_tokenizer() {
  return [text = text_of(250'000)] {
    for (int time = 0; time < Times; ++time) {
      count_tokens(text);
    }
  };
}

}  // namespace

std::vector<Workload> long_workloads() {
  return {{"milliseconds", long_tokenizer<24>}, {"seconds", long_tokenizer<1650>}};
}

std::vector<Workload> workloads() {
  return {{"library_vector", vector_filter},
          {"library_branchy", tokenizer},
          {"library_memory", memory_bound},
          {"library_kernel", registered_kernel},
          {"allocating", allocating},
          {"sorting", sorting},
          {"gru", gru},
          {"operator", single_operator},
          {"openmp_threads", openmp_threads, 2},
          {"own_threads", own_threads}};
}

void use_threads(int threads) { at::set_num_threads(threads); }

}  // namespace own_code
