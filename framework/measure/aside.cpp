#include "measure/aside.h"

#include <utility>

namespace perfgate {
namespace {

constinit thread_local AsideListener* latest_listener = nullptr;
constinit thread_local std::optional<double> told_so_far;

}  // namespace

AsideListener::AsideListener(std::function<void(bool)> hear)
    : hear_(std::move(hear)), outer_(std::exchange(latest_listener, this)) {}

AsideListener::~AsideListener() {
  AsideListener** link = &latest_listener;
  while (*link != this) {
    link = &(*link)->outer_;
  }
  *link = outer_;
}

void AsideListener::tell(bool begins) const {
  if (begins) {
    hear_(true);
  }
  if (outer_ != nullptr) {
    outer_->tell(begins);
  }
  if (!begins) {
    hear_(false);
  }
}

void set_aside(bool begins) {
  if (latest_listener != nullptr) {
    latest_listener->tell(begins);
  }
}

std::optional<double>& told_ns() { return told_so_far; }

}  // namespace perfgate
