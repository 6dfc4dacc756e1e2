#pragma once

// Twins of torch::nn layers that also give per-sample gradients, for differential privacy.

#include <dpnn/grad_sample.h>
#include <dpnn/linear.h>
