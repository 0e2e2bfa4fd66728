#include "tools/studies/accuracy/scoring.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "tools/driver/parsing.h"

namespace pimcc::api {
namespace {

constexpr int64_t kSeedsWithNoise = 3;

void add_score(Json& json, const std::string& name, const Score& score, int64_t samples) {
  const auto interval = [&](double fraction) {
    const auto [low, high] = confidence_interval(fraction, samples);
    return Json::array().push(low).push(high);
  };
  json.set(name + "_accuracy", score.top1)
      .set(name + "_accuracy_interval", interval(score.top1))
      .set(name + "_top5", score.top5)
      .set(name + "_top5_interval", interval(score.top5));
}

void add_accuracies(Json& json, const pimcc::AccuracyResult& scores) {
  json.set("labelled", scores.labelled);
  if (scores.threshold) json.set("threshold", *scores.threshold);
  add_score(json, "ideal", scores.ideal, scores.samples);
  if (scores.seeds.empty()) return;
  add_score(json, "device", scores.device, scores.samples);
  Json by_seed = Json::array();
  for (const Score& seed : scores.seeds) by_seed.push(seed.top1);
  json.set("agreement", scores.device.agreement)
      .set("device_accuracy_by_seed", std::move(by_seed))
      .set("device_accuracy_spread", scores.top1_spread);
}

void add_errors(Json& json, const pimcc::AccuracyResult& scores, double target_spread) {
  json.set("target_spread", target_spread).set("ideal_error", scores.ideal.error);
  if (scores.seeds.empty()) return;
  Json by_seed = Json::array();
  for (const Score& seed : scores.seeds) by_seed.push(seed.error);
  json.set("device_error", scores.device.error)
      .set("difference_from_ideal", scores.device.deviation)
      .set("device_error_by_seed", std::move(by_seed))
      .set("device_error_spread", scores.error_spread);
}

/// The dimensions after the first that are longer than 1.
int64_t long_axes(const Shape& shape) {
  return shape.empty() ? 0 : std::count_if(shape.begin() + 1, shape.end(), [](int64_t extent) { return extent > 1; });
}

}  // namespace

DataSet DataFiles::load(const std::vector<std::string>& input_names) const {
  std::map<std::string, std::string> files;
  for (const std::string& text : inputs) {
    const auto [name, file] = split_assignment(option_ref("input"), text);
    if (std::ranges::count(input_names, name) == 0)
      fail("the model has no input '{}'; it has {}", name, join(input_names, ", "));
    files[name] = file;
  }
  if (images.empty() && files.empty())
    fail("{} is needed: the samples, stacked in a .npy file", option_ref("images", "FILE"));
  if (!labels.empty() && !targets.empty())
    fail("give either {} for classes or {} for real values", option_ref("labels"), option_ref("targets"));
  const auto file_of = [&](const std::string& name) {
    if (files.contains(name)) return files[name];
    if (!images.empty() && input_names.size() == files.size() + 1) return images;
    if (images.ends_with(".npz")) return images + ":" + name;
    fail(
        "the model has {} inputs, and '{}' has no samples; give {}, a .npz file with an array for each input as {}, or "
        "bind it with {}",
        input_names.size(), name, option_ref("input", name_as_value(name + "=FILE")), option_ref("images"),
        option_ref("constant"));
  };
  DataSet data = read_data_set(input_names.empty() ? images : file_of(input_names.front()), labels, limit);
  for (size_t index = 1; index < input_names.size(); ++index) add_input(data, file_of(input_names[index]), limit);
  if (!targets.empty()) add_targets(data, targets, limit);
  if (!calibrate.empty())
    data.for_calibration = std::make_shared<const DataSet>(read_calibration_samples(calibrate, input_names));
  return data;
}

DataSet read_calibration_samples(const std::string& file, const std::vector<std::string>& input_names) {
  if (input_names.empty())
    fail("the model has no input, so it needs no samples; leave out {}", option_ref("calibrate"));
  if (input_names.size() > 1 && !file.ends_with(".npz")) {
    fail("{}: the model has the inputs {}, so {} takes a .npz file with an array of samples for each", file,
         join(input_names, ", "), option_ref("calibrate"));
  }
  DataSet samples = DataFiles{file}.load(input_names);
  const auto is_zero = [](const Tensor& stack) {
    return std::ranges::count(stack.floats, 0.0F) == stack.size();  // an id of 0 stands for something
  };
  if (is_zero(samples.images) && std::ranges::all_of(samples.other_inputs, is_zero))
    fail("{}: every sample is zero, which says nothing about the values' ranges; give typical inputs", file);
  return samples;
}

AccuracyOptions accuracy_options(const ScoringSettings& settings, const Chip& chip, bool has_layer_devices) {
  AccuracyOptions options;
  options.device = settings.numerics == Numerics::Device;
  options.seeds = settings.seeds.value_or(chip.device.is_random() || has_layer_devices ? kSeedsWithNoise : 1);
  if (settings.calibration_samples) options.calibration_samples = *settings.calibration_samples;
  options.threshold = settings.threshold;
  return options;
}

void check_images(const Graph& graph, const DataSet& data, Reporter& reporter) {
  Program outline;
  for (const Port& port : graph.inputs)
    outline.inputs.push_back({port.name, graph[port.value].type.dtype, graph.shape(port.value)});
  check_images(outline, data, reporter);
}

void check_images(const Program& program, const DataSet& data, Reporter& reporter) {
  images_per_run(program, data);
  if (data.for_calibration) check_images(program, *data.for_calibration, reporter);
  const TensorPlace& input = program.inputs.front();
  // With several channels, a flat image could be in either order.
  if (std::min(long_axes(input.shape), long_axes(data.images.shape)) == 1 &&
      std::max(long_axes(input.shape), long_axes(data.images.shape)) > 2) {
    reporter.note(fmt::format("{} of {} is reshaped for the input of {}, so its channels must be in the model's order",
                              data.images_name, format_shape(data.images.shape), format_shape(input.shape)));
  }
  if (is_float(input.dtype) && !is_float(data.images.dtype)) {
    reporter.warn(fmt::format("{} holds {} values, which go in as they are; most models expect them scaled",
                              data.images_name, dtype_name(data.images.dtype)));
  }
}

Json accuracy_to_json(const pimcc::AccuracyResult& scores, const Program& program) {
  Json json = Json::object().set("samples", scores.samples);
  if (scores.target_spread) {
    add_errors(json, scores, *scores.target_spread);
  } else {
    add_accuracies(json, scores);
  }
  if (scores.seeds.empty()) return json;
  Json layers = Json::array();
  for (const LayerNoise& layer : scores.layers) {
    layers.push(Json::object()
                    .set("name", program.layer_name(layer.layer))
                    .set("signal_to_error_db", layer.signal_to_error_db)
                    .set("empty_cell_share", layer.empty_share));
  }
  return json.set("layers", std::move(layers));
}

}  // namespace pimcc::api
