#pragma once

#include <memory>
#include <utility>

namespace muster::core {

// A value that never changes, so that its copies, on any thread, can be one object.
template <typename T>
class Shared {
 public:
  Shared(T value = {}) : value_(std::make_shared<const T>(std::move(value))) {}

  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }
  bool operator==(const Shared& other) const { return *value_ == *other.value_; }

 private:
  std::shared_ptr<const T> value_;
};

}  // namespace muster::core
