// The `device.*` keys in which one layer's arrays differ from the chip's.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace pimcc {

struct Chip;

class LayerDevice {
 public:
  /// Reads what text() gives.
  static LayerDevice parse(std::string_view text);

  /// Refuses a key that holds for a whole chip, and a value that the chip's key would not take.
  void set(const std::string& key, const std::string& value);
  void overlay(const LayerDevice& later);
  void apply(Chip& chip) const;

  bool empty() const { return values_.empty(); }
  const std::map<std::string, std::string>& values() const { return values_; }
  /// Such as "device.model=pcm,device.stuck_on=0.01".
  std::string text() const;

  auto operator<=>(const LayerDevice&) const = default;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace pimcc
