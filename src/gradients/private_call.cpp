#include "gradients/private_call.h"

#include <dpnn/grad_sample.h>

namespace dpnn::detail {

bool in_private_call() {
  return c10::impl::tls_is_dispatch_key_included(kWatchKey) &&
         !c10::impl::tls_is_dispatch_key_excluded(kWatchKey);
}

bool in_mapped_call() {
  return in_private_call() &&
         c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
}

}  // namespace dpnn::detail
