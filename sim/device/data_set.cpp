// Reading and checking images and labels.
#include <algorithm>
#include <cmath>

#include "ir/support/error.h"
#include "ir/support/npz.h"
#include "ir/support/wording.h"
#include "sim/accuracy.h"

namespace pimcc {
namespace {

/// Class numbers, or one-hot rows.
std::vector<int64_t> classes_of(const Tensor& labels, const std::string& name) {
  const int64_t count = labels.shape.front();
  const int64_t width = labels.size() / count;
  std::vector<int64_t> classes;
  for (int64_t sample = 0; sample < count; ++sample) {
    double label = width == 1 ? labels.at(sample) : -1;
    double sum = 0;
    for (int64_t i = 0; i < width && width > 1; ++i) {
      sum += std::abs(labels.at(sample * width + i));
      if (labels.at(sample * width + i) == 1) label = static_cast<double>(i);
    }
    if (width != 1 && (label < 0 || sum != 1)) {
      fail("{}: labels of shape {} must be one-hot, and label {} is not", name, format_shape(labels.shape), sample);
    }
    if (!(label >= 0 && label < 0x1p31) || label != std::floor(label)) {
      fail("{}: label {} is {}, but labels must be class numbers from 0", name, sample,
           std::isnan(label) ? "NaN" : fmt::format("{}", label));
    }
    classes.push_back(static_cast<int64_t>(label));
  }
  return classes;
}

Shape without_ones(std::span<const int64_t> shape) {
  Shape kept(shape.begin(), shape.end());
  std::erase(kept, 1);
  return kept;
}

/// Dimensions of 1 do not count, and either side may be flat.
bool holds_same_image(std::span<const int64_t> first, std::span<const int64_t> second) {
  const Shape a = without_ones(first);
  const Shape b = without_ones(second);
  return a == b || ((a.size() == 1 || b.size() == 1) && element_count(a) == element_count(b));
}

/// The images in one input of the program.
int64_t batch_of(const TensorPlace& input, const DataSet& data) {
  const std::span<const int64_t> image = std::span(data.images.shape).subspan(1);
  if (without_ones(input.shape) == without_ones(image)) return 1;
  if (!input.shape.empty() && input.shape[0] > 0 && holds_same_image(std::span(input.shape).subspan(1), image))
    return input.shape[0];
  fail("{}: the images have the shape {} each, but the model's input '{}' is {}", data.images_name, format_shape(image),
       input.name, format_shape(input.shape));
}

}  // namespace

DataSet read_data_set(const std::filesystem::path& images, const std::filesystem::path& labels, int64_t limit) {
  DataSet data{read_array(images, {"images", "x", "X", "data"}), {}, images.string(), labels.string()};
  if (data.images.shape.empty() || data.images.size() == 0) fail("{}: holds no images", data.images_name);
  if (!labels.empty()) {
    const Tensor tensor = read_array(labels, {"labels", "y", "Y", "target"});
    const int64_t count = tensor.shape.empty() ? 0 : tensor.shape.front();
    if (count != data.size()) {
      fail("{} holds {} labels, but {} holds {} images; the lengths must agree", data.labels_name, count,
           data.images_name, data.size());
    }
    data.labels = classes_of(tensor, data.labels_name);
  }
  const int64_t per_image = data.images.size() / data.size();
  if (limit < data.size()) {
    data.images.shape.front() = limit;
    data.images.floats.resize(std::min<size_t>(data.images.floats.size(), limit * per_image));
    data.images.ints.resize(std::min<size_t>(data.images.ints.size(), limit * per_image));
    data.labels.resize(std::min<size_t>(data.labels.size(), limit));
  }
  const std::vector<float>& values = data.images.floats;
  const auto odd = std::find_if_not(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
  if (odd != values.end()) {
    fail("{}: image {} holds {}; remove or repair it", data.images_name, (odd - values.begin()) / per_image,
         std::isnan(*odd) ? "a NaN" : "an infinity");
  }
  return data;
}

int64_t images_per_run(const Program& program, const DataSet& data) {
  if (program.inputs.size() != 1) {
    fail("images can feed only a model with one input, and this has {}; bind the others with {}", program.inputs.size(),
         option_ref("constant"));
  }
  return batch_of(program.inputs.front(), data);
}

std::vector<Tensor> inputs_of_run(const Program& program, const DataSet& data, int64_t run) {
  const int64_t batch = images_per_run(program, data);
  const int64_t per_image = data.images.size() / data.size();
  Tensor input{data.images.dtype, program.inputs.front().shape, {}, {}};
  for (int64_t image = run * batch; image < (run + 1) * batch; ++image) {
    const int64_t first = std::min(image, data.size() - 1) * per_image;
    if (is_float(input.dtype)) {
      input.floats.insert(input.floats.end(), &data.images.floats[first], &data.images.floats[first] + per_image);
    } else {
      input.ints.insert(input.ints.end(), &data.images.ints[first], &data.images.ints[first] + per_image);
    }
  }
  return {std::move(input)};
}

Calibration calibrate(const Program& program, const Chip& chip, const ValueEngine& engine, const DataSet& data,
                      int64_t images) {
  const int64_t batch = images_per_run(program, data);
  std::vector<std::vector<Tensor>> samples;
  for (int64_t run = 0; run * batch < std::min(images, data.size()); ++run)
    samples.push_back(inputs_of_run(program, data, run));
  return calibrate(program, chip, engine, samples);
}

}  // namespace pimcc
