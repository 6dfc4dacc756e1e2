#pragma once

// Twins of torch::nn layers that also give per-sample gradients, and private training with them.

#include <dpnn/accounting.h>
#include <dpnn/attention.h>
#include <dpnn/conv.h>
#include <dpnn/custom_layer.h>
#include <dpnn/embedding.h>
#include <dpnn/grad_sample.h>
#include <dpnn/layer.h>
#include <dpnn/linear.h>
#include <dpnn/normalization.h>
#include <dpnn/position_embedding.h>
#include <dpnn/privacy_engine.h>
#include <dpnn/rms_norm.h>
#include <dpnn/rnn.h>
