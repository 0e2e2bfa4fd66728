// Reading and checking images, labels and targets.
#include <algorithm>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/npz.h"
#include "ir/base/wording.h"
#include "ir/graph/shapes.h"
#include "sim/device/accuracy.h"

namespace pimcc {
namespace {

/// Negative ones are left for the classifier to judge.
std::vector<int64_t> whole_labels(const Tensor& labels, const std::string& name) {
  const int64_t width = labels.size() / labels.shape.front();
  std::vector<int64_t> numbers;
  for (int64_t index = 0; index < labels.size(); ++index) {
    const double label = labels.at(index);
    if (!(std::abs(label) < 0x1p31) || label != std::floor(label) || (width == 1 && label < 0)) {
      fail("{}: label {} is {}, but labels must be class numbers from 0, or one-hot; real values are for {}", name,
           index / width, std::isnan(label) ? "NaN" : fmt::format("{}", label), option_ref("targets"));
    }
    numbers.push_back(static_cast<int64_t>(label));
  }
  return numbers;
}

void append_sample(Tensor& target, const Tensor& stack, int64_t sample) {
  const int64_t size = stack.size() / stack.shape.front();
  const auto append = [&](auto& to, const auto& from) {
    if (!from.empty()) to.insert(to.end(), from.begin() + sample * size, from.begin() + (sample + 1) * size);
  };
  append(target.floats, stack.floats);
  append(target.ints, stack.ints);
}

Tensor pick_samples(const Tensor& stack, const std::vector<int64_t>& samples) {
  Tensor picked{stack.dtype, stack.shape};
  picked.shape.front() = std::ssize(samples);
  for (const int64_t sample : samples) append_sample(picked, stack, sample);
  return picked;
}

void refuse_odd_values(const Tensor& stack, const std::string& name, std::string_view noun = "image") {
  const std::vector<float>& values = stack.floats;
  const auto odd = std::find_if_not(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
  if (odd == values.end()) return;
  fail("{}: {} {} holds {}; remove or repair it", name, noun,
       (odd - values.begin()) / (stack.size() / stack.shape.front()), std::isnan(*odd) ? "a NaN" : "an infinity");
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
int64_t batch_of(const TensorPlace& input, const Tensor& stack, const std::string& name) {
  const std::span<const int64_t> image = std::span(stack.shape).subspan(1);
  if (without_ones(input.shape) == without_ones(image)) return 1;
  if (!input.shape.empty() && input.shape[0] > 0 && holds_same_image(std::span(input.shape).subspan(1), image))
    return input.shape[0];
  fail("{}: the images have the shape {} each, but the model's input '{}' is {}", name, format_shape(image), input.name,
       format_shape(input.shape));
}

/// As many samples of the stack as the data set has.
Tensor samples_beside(const DataSet& data, const Tensor& stack, const std::string& name, int64_t limit) {
  const int64_t count = stack.shape.empty() ? 0 : stack.shape.front();
  if (std::min(count, limit) != data.size())
    fail("{} holds {} samples, and {} another number; the lengths must agree", name, count, data.images_name);
  return pick_samples(stack, integer_range(0, data.size()));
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
    if (tensor.size() == 0) fail("{}: holds no labels", data.labels_name);
    data.labels = whole_labels(tensor, data.labels_name);
    data.label_shape = without_ones(std::span(tensor.shape).subspan(1));
  }
  if (limit < data.size()) data = data.subset(integer_range(0, limit));
  refuse_odd_values(data.images, data.images_name);
  return data;
}

void add_input(DataSet& data, const std::filesystem::path& file, int64_t limit) {
  data.other_inputs.push_back(samples_beside(data, read_array(file), file.string(), limit));
  refuse_odd_values(data.other_inputs.back(), file.string());
}

void add_targets(DataSet& data, const std::filesystem::path& file, int64_t limit) {
  data.targets_name = file.string();
  data.targets = samples_beside(data, read_array(file, {"targets", "y", "Y", "target"}), data.targets_name, limit);
  refuse_odd_values(*data.targets, data.targets_name, "target");
}

void check_targets(const DataSet& data, const Shape& output, int64_t batch) {
  if (!data.targets) return;
  const std::span<const int64_t> target = std::span(data.targets->shape).subspan(1);
  Shape sample = output;
  if (!sample.empty() && sample.front() % batch == 0) sample.front() /= batch;
  if (element_count(sample) * batch == element_count(output) && holds_same_image(sample, target)) return;
  fail(
      "{}: the targets are {}, but the model's first output is {} for {} of them; give a target for each of its values",
      data.targets_name, format_shape(data.targets->shape), format_shape(output), batch);
}

DataSet DataSet::subset(const std::vector<int64_t>& samples) const {
  DataSet part{pick_samples(images, samples), {}, images_name, labels_name, label_shape};
  for (const Tensor& stack : other_inputs) part.other_inputs.push_back(pick_samples(stack, samples));
  if (targets) part.targets = pick_samples(*targets, samples);
  part.targets_name = targets_name;
  part.for_calibration = for_calibration;
  const int64_t width = std::ssize(labels) / size();
  for (const int64_t sample : samples)
    part.labels.insert(part.labels.end(), labels.begin() + sample * width, labels.begin() + (sample + 1) * width);
  return part;
}

int64_t images_per_run(const Program& program, const DataSet& data) {
  if (program.inputs.size() != 1 + data.other_inputs.size()) {
    fail("the samples feed {} of the model's {} inputs; bind the others with {}", 1 + data.other_inputs.size(),
         program.inputs.size(), option_ref("constant"));
  }
  const int64_t batch = batch_of(program.inputs.front(), data.images, data.images_name);
  for (size_t index = 1; index < program.inputs.size(); ++index) {
    const TensorPlace& input = program.inputs[index];
    if (batch_of(input, data.other_inputs[index - 1], "the samples") != batch)
      fail("the input '{}' of {} does not take {} samples at once, as the first does", input.name,
           format_shape(input.shape), batch);
  }
  return batch;
}

std::vector<Tensor> inputs_of_run(const Program& program, const DataSet& data, int64_t run) {
  const int64_t batch = images_per_run(program, data);
  std::vector<Tensor> inputs;
  for (const TensorPlace& place : program.inputs) {
    const Tensor& stack = inputs.empty() ? data.images : data.other_inputs[inputs.size() - 1];
    Tensor& input = inputs.emplace_back(Tensor{stack.dtype, place.shape});
    for (int64_t image = run * batch; image < (run + 1) * batch; ++image)
      append_sample(input, stack, std::min(image, data.size() - 1));
  }
  return inputs;
}

Calibration calibrate(const Program& program, const Chip& chip, const ValueEngine& engine, const DataSet& data,
                      int64_t images) {
  if (data.for_calibration) {
    Calibration chosen = calibrate(program, chip, engine, *data.for_calibration, INT64_MAX);
    chosen.is_fixed = true;
    return chosen;
  }
  const int64_t batch = images_per_run(program, data);
  std::vector<std::vector<Tensor>> samples;
  for (int64_t run = 0; run * batch < std::min(images, data.size()); ++run)
    samples.push_back(inputs_of_run(program, data, run));
  return calibrate(program, chip, engine, samples);
}

}  // namespace pimcc
