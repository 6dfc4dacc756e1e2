#include <ATen/ops/empty.h>
#include <c10/core/GradMode.h>
#include <dpnn/grad_sample.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "gradients/factors.h"
#include "gradients/store.h"

namespace dpnn {
namespace {

namespace autograd = torch::autograd;
using detail::WriteMode;

constexpr const char* kNothingStored =
    "this tensor has no per-sample gradients. It must be a trainable parameter of a dpnn layer "
    "that has them switched on, and backward() must have reached it since the last zero_grad()";
constexpr const char* kGradChanged =
    ".grad was zeroed or changed after the latest backward(). Read per-sample gradients before "
    "zero_grad() and before writing to .grad";
constexpr const char* kUsedOutside =
    "the latest backward() reached this parameter through an operator outside dpnn, or a layer "
    "with per-sample gradients switched off, so that its gradient belongs to no sample. Use it "
    "only in dpnn layers, and leave weight decay to the optimizer";
constexpr const char* kNotSparse =
    "the latest backward() used this parameter in a layer other than Embedding or EmbeddingBag, "
    "so its per-sample gradients are dense. Use dpnn::grad_sample";

enum class Form : std::uint8_t { kDense, kSparse };

/// One parameter's per-sample gradients. Layers write them during a backward pass, and they become
/// readable when the engine has updated .grad and calls this hook.
///
/// An optimizer's zero_grad tells nobody, so the store notes which tensor .grad was, at which
/// version, and a read checks both.
class Store final : public autograd::PostAccumulateGradHook {
 public:
  explicit Store(std::unique_ptr<autograd::PostAccumulateGradHook> next) : next_(std::move(next)) {}

  /// `own_rows`, if defined, are this use's rows, which the store may keep in place of a copy.
  void write(const at::Tensor& parameter, std::int64_t batch, detail::RowWriter write_rows,
             const at::Tensor& own_rows = {}) {
    const std::scoped_lock lock(mutex_);
    if (!note_use(batch)) {
      return;
    }
    const c10::NoGradGuard no_grad;
    state_.has_dense_use = true;
    if (state_.rows.defined()) {
      write_rows(state_.rows, WriteMode::kAdd);
    } else if (own_rows.defined()) {
      state_.rows = own_rows;
    } else {
      state_.rows = at::empty(detail::row_sizes(state_.batch, parameter), parameter.options());
      write_rows(state_.rows, WriteMode::kOverwrite);
    }
  }

  void add_lookups(std::int64_t batch, detail::Lookups lookups) {
    const std::scoped_lock lock(mutex_);
    if (note_use(batch)) {
      state_.lookups.push_back(std::move(lookups));
    }
  }

  void operator()(const at::Tensor& parameter) override {
    seal(parameter);
    if (next_) {
      (*next_)(parameter);
    }
  }

  at::Tensor read(const at::Tensor& parameter, Form form, const char* caller) {
    const std::scoped_lock lock(mutex_);
    TORCH_CHECK(state_.sealed, caller, ": ", kNothingStored);
    const at::Tensor& grad = parameter.grad();
    TORCH_CHECK(grad.defined() && grad.unsafeGetTensorImpl() == state_.grad._unsafe_get_target() &&
                    grad._version() == state_.grad_version,
                caller, ": ", kGradChanged);
    TORCH_CHECK(state_.fault.empty(), caller, ": ", state_.fault);
    TORCH_CHECK(form != Form::kSparse || !state_.has_dense_use, caller, ": ", kNotSparse);
    if (form == Form::kDense) {
      return dense_rows(parameter);
    }
    return detail::to_sparse_rows(state_.lookups, detail::row_sizes(state_.batch, parameter));
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    state_ = {};
  }

  detail::Factors* collector = nullptr;

 private:
  using WeakTensor = c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  static constexpr std::int64_t kUnused = -1;

  struct State {
    int backward = detail::kNoBackward;
    std::int64_t batch = kUnused;
    std::int64_t uses = 0;
    at::Tensor rows;
    bool has_dense_use = false;
    /// A table's uses. They enter `rows` only when somebody asks for the dense form.
    std::vector<detail::Lookups> lookups;
    bool rows_hold_lookups = false;
    /// Why the rows do not add up to the gradient, if they do not.
    std::string fault;
    bool sealed = false;
    /// Weak, so that zero_grad frees the memory while no other tensor can take the address.
    WeakTensor grad{at::Tensor().getIntrusivePtr()};
    std::int64_t grad_version = 0;
  };

  /// Drops what an earlier backward left, before this one allocates.
  void join_running_backward() {
    if (const int backward = detail::running_backward(); state_.backward != backward) {
      state_ = {};
      state_.backward = backward;
    }
  }

  /// Returns whether the use can join the earlier ones.
  bool note_use(std::int64_t batch) {
    join_running_backward();
    ++state_.uses;
    if (state_.batch != kUnused && state_.batch != batch) {
      state_.fault =
          c10::str("the latest backward() used this parameter with batches of ", state_.batch,
                   " and ", batch, ". Expand a shared input to the batch size before the layer");
      return false;
    }
    state_.batch = batch;
    return true;
  }

  const at::Tensor& dense_rows(const at::Tensor& parameter) {
    if (!state_.rows.defined()) {
      state_.rows =
          detail::bulk_zeros(detail::row_sizes(state_.batch, parameter), parameter.options());
    }
    if (!std::exchange(state_.rows_hold_lookups, true)) {
      for (const detail::Lookups& use : state_.lookups) {
        detail::add_to_rows(state_.rows.flatten(0, 1), detail::flat_rows(use, parameter.size(0)),
                            use.values);
      }
    }
    return state_.rows;
  }

  void seal(const at::Tensor& parameter) {
    const std::scoped_lock lock(mutex_);
    join_running_backward();
    if (!parameter.grad().defined()) {
      return;
    }
    if (state_.batch == kUnused || detail::count_edges_to(parameter) > state_.uses) {
      state_.fault = kUsedOutside;
    }
    state_.grad = WeakTensor(parameter.grad().getIntrusivePtr());
    state_.grad_version = parameter.grad()._version();
    state_.sealed = true;
  }

  /// The hook that the parameter had before: LibTorch keeps only one.
  std::unique_ptr<autograd::PostAccumulateGradHook> next_;
  std::mutex mutex_;
  State state_;
};

Store* find_store(const at::Tensor& parameter) {
  const auto* meta = parameter.defined() ? autograd::impl::get_autograd_meta(parameter) : nullptr;
  return meta == nullptr ? nullptr : dynamic_cast<Store*>(meta->post_acc_grad_hooks_.get());
}

Store& find_or_attach_store(const at::Tensor& parameter) {
  static std::mutex attach_mutex;
  const std::scoped_lock lock(attach_mutex);
  if (auto* store = find_store(parameter)) {
    return *store;
  }
  auto& hook = autograd::impl::post_acc_grad_hooks(parameter);
  auto store = std::make_unique<Store>(std::move(hook));
  Store& attached = *store;
  hook = std::move(store);
  return attached;
}

at::Tensor read(const at::Tensor& parameter, Form form, const char* caller) {
  auto* store = find_store(parameter);
  TORCH_CHECK(store != nullptr, caller, ": ", kNothingStored);
  return store->read(parameter, form, caller);
}

}  // namespace

at::Tensor grad_sample(const at::Tensor& parameter) {
  return read(parameter, Form::kDense, "dpnn::grad_sample");
}

at::Tensor sparse_grad_sample(const at::Tensor& parameter) {
  return read(parameter, Form::kSparse, "dpnn::sparse_grad_sample");
}

detail::Factors* detail::collector_of(const at::Tensor& parameter) {
  const Store* const store = find_store(parameter);
  return store == nullptr ? nullptr : store->collector;
}

void detail::set_collector(const at::Tensor& parameter, Factors* factors) {
  find_or_attach_store(parameter).collector = factors;
}

at::DimVector detail::row_sizes(std::int64_t batch, const at::Tensor& parameter) {
  at::DimVector sizes{batch};
  sizes.append(parameter.sizes().begin(), parameter.sizes().end());
  return sizes;
}

at::Tensor detail::keep_and_sum(const at::Tensor& parameter, const at::Tensor& rows) {
  if (Factors* const factors = collector_of(parameter)) {
    factors->add_rows(rows);
    return {};
  }
  keep_grad_sample(parameter, rows.requires_grad() ? rows.detach() : rows);
  return rows.sum(0);
}

void detail::write_grad_sample(const at::Tensor& parameter, std::int64_t batch, RowWriter write) {
  if (will_accumulate(parameter)) {
    find_or_attach_store(parameter).write(parameter, batch, write);
  }
}

void detail::keep_grad_sample(const at::Tensor& parameter, const at::Tensor& rows) {
  if (!will_accumulate(parameter)) {
    return;
  }
  const bool fits = rows.is_contiguous() && !rows.requires_grad() &&
                    rows.dtype() == parameter.dtype() && rows.sizes().slice(1) == parameter.sizes();
  find_or_attach_store(parameter).write(
      parameter, rows.size(0),
      [&](at::Tensor& stored, WriteMode mode) {
        if (mode == WriteMode::kAdd) {
          stored.add_(rows);
        } else {
          stored.copy_(rows);
        }
      },
      fits ? rows : at::Tensor());
}

void detail::keep_lookups(const at::Tensor& table, std::int64_t batch, Lookups lookups) {
  if (will_accumulate(table)) {
    find_or_attach_store(table).add_lookups(batch, std::move(lookups));
  }
}

void detail::release_grad_sample(const at::Tensor& parameter) {
  if (auto* store = find_store(parameter)) {
    store->release();
  }
}

}  // namespace dpnn
