#include "privacy/runner.h"

#include <ATen/ops/cat.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <utility>

#include "map/mapper.h"

namespace dpnn::privacy {
namespace {

constexpr const char* kSlow = "the losses run one sample at a time, which is slow, because ";
constexpr const char* kAnyNumber =
    "They must take any number of samples, and get all the samples' data from their arguments";

at::Tensor call_losses(const Job& job, const Tensors& batch) {
  const std::int64_t samples = batch.front().size(0);
  at::Tensor result = (*job.losses)(batch);
  if (!result.defined() || !result.is_floating_point()) {
    throw Refusal("the losses must be a floating-point tensor");
  }
  if (result.numel() != samples || (samples > 1 && result.size(0) != samples)) {
    throw Refusal("the losses have sizes ", result.sizes(), " for a batch of ", samples,
                  "; expected one loss for each sample. Use reduction(torch::kNone), and sum or "
                  "average each sample's own terms, as in losses.view({x.size(0), -1}).sum(1). ",
                  kAnyNumber);
  }
  return result;
}

/// Switches off the randomness of dropout and RReLU, also inside attention and recurrent layers.
void calm(const map::Call& call) {
  if (!call.op().hasTag(at::Tag::nondeterministic_seeded)) {
    return;
  }
  for (std::size_t index = 0; index < call.values().size(); ++index) {
    const std::string& name = call.schema().arguments()[index].name();
    if (name == "train" || name == "training") {
      call[index] = false;
    } else if (name == "dropout_p") {
      call[index] = 0.0;
    }
  }
}

std::string first_line(const std::exception& error) {
  const auto* const own = dynamic_cast<const c10::Error*>(&error);
  const std::string text = own != nullptr ? own->msg() : error.what();
  return text.substr(0, text.find('\n'));
}

}  // namespace

at::Tensor Runner::apart(const Job& job, std::int64_t first, std::int64_t count) {
  const at::AutoGradMode record(true);
  std::string obstacle = has_hooks_ ? kSlow + std::string("they register a hook") : "";
  at::Tensor losses = has_hooks_ ? at::Tensor() : mapped(job, first, count, obstacle);
  if (!losses.defined()) {
    Tensors each;
    for (std::int64_t sample = first; sample < first + count; ++sample) {
      each.push_back(alone(job, sample));
    }
    losses = at::cat(each);
  }
  if (job.sum != nullptr && !obstacle.empty()) {
    say_once(obstacle);
  }
  if (doors_.has_erased()) {
    say_once(
        "the losses kept a tensor that they computed from the batch. It is not private, so its "
        "values were erased. Compute metrics outside the losses");
  }
  return losses;
}

at::Tensor Runner::mapped(const Job& job, std::int64_t first, std::int64_t count,
                          std::string& obstacle) {
  std::string failed;
  const auto forward = [&] {
    Tensors batch = doors_.admit(*job.batch, first, count);
    map::Mapper mapper(count);
    const auto note_failure = c10::make_scope_exit([&] { failed = mapper.failed(); });
    for (at::Tensor& tensor : batch) {
      tensor = mapper.axis().hide(tensor.unsqueeze(1));
    }
    at::Tensor loss;
    {
      const map::Interception watching([&](const map::Call& call) {
        pass(job, call, [&] { mapper.run(call); });
        if (mapper.has_read()) {
          doors_.refuse_all_writes();
        }
      });
      loss = call_losses(job, batch);
    }
    if (!mapper.failed().empty()) {
      throw Refusal(
          "the losses caught an error of ", mapper.failed(),
          ". One sample's error would choose the branch that all take, so let it through");
    }
    if (!mapper.looped().empty()) {
      obstacle = mapper.looped() + " runs one sample at a time, which may be slow";
    }
    return mapper.result(loss).reshape({count});
  };
  at::Tensor values;
  bool is_summed = false;
  try {
    doors_.guard(job.writes, [&] {
      const at::Tensor losses = forward();
      if (job.sum != nullptr) {
        require_trainable(job, losses);
        auto factors = collect_mapped(*job.trainable, losses);
        is_summed = true;
        const ExactMode exact;
        job.sum->add(std::move(factors));
      }
      values = losses.detach().clone();
    });
  } catch (const Refusal&) {
    throw;
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    if (is_summed) {
      throw;
    }
    obstacle = kSlow + (failed.empty() ? "of this error in a batch: " + first_line(error)
                                       : failed + " cannot be mapped over the batch here");
  }
  return values;
}

at::Tensor Runner::alone(const Job& job, std::int64_t sample) {
  at::Tensor value;
  bool has_returned = false;
  try {
    doors_.guard(job.writes, [&] {
      doors_.refuse_all_writes();
      const Tensors batch = doors_.admit(*job.batch, sample, 1);
      std::vector<detail::Factors> factors;
      at::Tensor loss;
      {
        // The backward pass too may run the user's code, in hooks and autograd functions.
        const map::Interception watching([&](const map::Call& call) { pass_unmapped(job, call); });
        loss = call_losses(job, batch);
        has_returned = true;
        if (job.sum != nullptr) {
          require_trainable(job, loss);
          factors = collect_alone(*job.trainable, loss);
        }
      }
      if (job.sum != nullptr) {
        const ExactMode exact;
        job.sum->add(std::move(factors));
      }
      value = loss.detach().reshape({1}).clone();
    });
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    // BatchNorm, for one, fails on a single sample before it has shown what it would do with two.
    if (!has_returned && job.batch->front().size(0) > 1 &&
        together(job, std::max<std::int64_t>(sample - 1, 0), 2).losses.defined()) {
      throw Refusal("the losses failed on one sample, but not on two. ", kAnyNumber,
                    ". The error was: ", first_line(error));
    }
    throw;
  }
  return value;
}

Runner::Together Runner::together(const Job& job, std::int64_t first, std::int64_t count) {
  const at::AutoGradMode record(true);
  const Job trial{job.trainable, job.losses, job.batch};
  Together result;
  try {
    doors_.guard(Writes::kUndo, [&] {
      const Tensors batch = doors_.admit(*job.batch, first, count);
      at::Tensor losses;
      {
        const map::Interception watching([&](const map::Call& call) {
          map::for_tensors(call.values(), [&](const at::Tensor& tensor) {
            result.is_coarse = result.is_coarse || !tensor.is_cpu() ||
                               (tensor.is_floating_point() && tensor.element_size() < 4);
          });
          pass_unmapped(trial, call);
        });
        losses = call_losses(trial, batch);
      }
      has_hooks_ = has_hooks_ || privacy::has_hooks(losses);
      result.losses = losses.detach().reshape({count}).clone();
    });
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception&) {
    return {};
  }
  return result;
}

void Runner::pass(const Job& job, const map::Call& call, c10::function_ref<void()> run) {
  if (job.sum == nullptr) {
    calm(call);
  } else {
    operators_.insert(&call.schema());
  }
  doors_.pass(call, run);
}

void Runner::pass_unmapped(const Job& job, const map::Call& call) {
  pass(job, call, [&] {
    map::for_tensors(call.values(), [&](const at::Tensor& tensor) {
      if (map::is_mapped(tensor)) {
        doors_.refuse(
            Refusal("", call.name(), " reads a tensor of sizes ", tensor.sizes(),
                    " that an earlier call of the losses drew at random or computed from "
                    "a parameter, and kept. Make it before the first step, or in every call"));
      }
    });
    call.run();
  });
}

void Runner::require_trainable(const Job& job, const at::Tensor& losses) {
  require_all_given(*job.trainable, losses,
                    [&](const at::Tensor& leaf) { return doors_.is_new(leaf); });
  has_trained_ = has_trained_ || losses.requires_grad();
}

void Runner::say_once(const std::string& text) {
  if (said_.insert(text).second) {
    TORCH_WARN(kEngine, text);
  }
}

}  // namespace dpnn::privacy
