#pragma once

// Whole training steps of small models: forward, backward and SGD, with or without privacy.

#include <c10/core/Device.h>

#include <functional>
#include <string>

namespace layers {

enum class Training {
  kPlain,          ///< On torch::nn.
  kPrivate,        ///< On dpnn, through one PrivacyEngine.
  kPrivateStock,   ///< The plain model, through one PrivacyEngine.
  kFirstEachTime,  ///< As kPrivate, through a new engine each time, so that every step has a trial.
};

/// `model` is one of:
///   mlp             784-1024-1024-10, at batch 256
///   cnn             3x3 convolutions of 32, 64, 64 and 128 channels on 32x32 images, at batch 64
///   transformer     two blocks of width 256 that classify 64 of 8,000 tokens, at batch 64
///   language_model  the same blocks, predicting every token through the tied table
///   packed_lstm     an LSTM of width 256 that classifies 16 to 64 packed tokens, at batch 64
///   FILE.pt         a TorchScript text encoder of width 384, which classifies 64 tokens, at batch
///   32
std::function<void()> make_whole_step(const std::string& model, Training training,
                                      c10::Device device);

}  // namespace layers
