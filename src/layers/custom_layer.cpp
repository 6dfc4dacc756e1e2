#include <dpnn/custom_layer.h>
#include <torch/csrc/autograd/custom_function.h>

#include "gradients/store.h"

namespace dpnn {
namespace {

struct PerSampleFunction : torch::autograd::Function<PerSampleFunction> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& parameter,
                            std::int64_t batch) {
    context->saved_data["parameter"] = parameter;
    return detail::expand_to_batch(parameter, batch);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& grads) {
    // Autograd may give the same tensor to other nodes.
    return {detail::keep_and_sum(context->saved_data["parameter"].toTensor(),
                                 grads[0].clone(at::MemoryFormat::Contiguous)),
            at::Tensor()};
  }
};

}  // namespace

at::Tensor detail::expand_to_batch(const at::Tensor& parameter, std::int64_t batch) {
  TORCH_CHECK(batch >= 0, "dpnn::per_sample: the batch size is ", batch);
  return parameter.expand(row_sizes(batch, parameter));
}

at::Tensor per_sample(const at::Tensor& parameter, std::int64_t batch) {
  return detail::in_private_call() ? detail::expand_to_batch(parameter, batch)
                                   : PerSampleFunction::apply(parameter, batch);
}

}  // namespace dpnn
