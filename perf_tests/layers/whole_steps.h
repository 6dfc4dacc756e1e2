#pragma once

// Whole training steps of small models: forward, backward and SGD, with or without privacy.

#include <c10/core/Device.h>

#include <functional>
#include <string>

namespace layers {

enum class Training {
  kPlain,            ///< On torch::nn.
  kPrivate,          ///< On dpnn, through one PrivacyEngine.
  kCheckedEachTime,  ///< Through a new one each time, so that every step has the checks.
};

/// `model` is one of:
///   mlp             784-1024-1024-10, at batch 256
///   cnn             3x3 convolutions of 32, 64, 64 and 128 channels on 32x32 images, at batch 64
///   transformer     two blocks of width 256 that classify 64 of 8,000 tokens, at batch 64
///   language_model  the same blocks, predicting every token through the tied table
std::function<void()> make_whole_step(const std::string& model, Training training,
                                      c10::Device device);

}  // namespace layers
