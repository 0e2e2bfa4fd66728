#include "tools/studies/accuracy/perplexity.h"

#include <cmath>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/limits.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "sim/device/error_meter.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc::api {
namespace {

/// The scores of so many tokens are kept, to compare them.
constexpr int64_t kKeptLogits = 48;

struct Reading {
  std::vector<double> surprises;  // by token
  std::vector<TokenScores> first_logits;

  double perplexity() const {
    return std::exp(std::accumulate(surprises.begin(), surprises.end(), 0.0) / real(std::ssize(surprises)));
  }
};

Reading read_text(const Program& program, const Chip& chip, const TokenIds& text, ArrayModel* arrays) {
  Conversation conversation(program, chip);
  Reading reading;
  for (int64_t at = 0; at + 1 < std::ssize(text); ++at) {
    if (at % program.context == 0) conversation.restart(arrays);
    TokenScores scores = conversation.feed(text[at]);
    const double best = scores[best_token(scores)];
    double total = 0;
    for (const float score : scores) total += std::exp(score - best);
    reading.surprises.push_back(std::log(total) + best - scores.at(text[at + 1]));
    if (at < kKeptLogits) reading.first_logits.push_back(std::move(scores));
  }
  return reading;
}

double score_error(const Reading& device, const Reading& ideal) {
  double squares = 0;
  for (size_t token = 0; token < ideal.first_logits.size(); ++token) {
    const TokenScores& wanted = ideal.first_logits[token];
    for (size_t id = 0; id < wanted.size(); ++id) squares += std::pow(device.first_logits[token][id] - wanted[id], 2);
  }
  return squares / static_cast<double>(ideal.first_logits.size() * ideal.first_logits.front().size());
}

/// Of the mean surprise that the devices add.
double standard_error(const std::vector<Reading>& devices, const Reading& ideal) {
  const double tokens = real(std::ssize(ideal.surprises));
  double sum = 0;
  double squares = 0;
  for (size_t token = 0; token < ideal.surprises.size(); ++token) {
    double added = -ideal.surprises[token];
    for (const Reading& device : devices) added += device.surprises[token] / real(std::ssize(devices));
    sum += added;
    squares += added * added;
  }
  return std::sqrt(std::max(squares - sum * sum / tokens, 0.0)) / tokens;
}

}  // namespace

TokenIds TextSettings::read(int64_t limit) const {
  TokenIds text = read_tokens(file);
  text.resize(std::min(std::ssize(text), limit));
  if (text.size() < 2) fail("{}: a perplexity needs at least two tokens", file);
  return text;
}

LanguageModelOptions TextSettings::model_options(const ImportOptions& import, int64_t tokens) const {
  if (import.batch.value_or(1) > 1) fail("a text is one sequence; leave out {}", option_ref("batch"));
  return {import, roles, context.value_or(std::min(tokens - 1, limits::kContext)), context.value_or(1)};
}

void TextSettings::check() const {
  if (file.empty() && (context || !roles.empty()))
    fail("{} and {} need {}", option_ref("context"), option_ref("role"), option_ref("text", "FILE"));
}

Perplexities measure_perplexity(const Program& program, const Chip& chip, const TokenIds& text,
                                const AccuracyOptions& options, bool measures_layers) {
  const Reading ideal = read_text(program, chip, text, nullptr);
  Perplexities result{std::ssize(text), ideal.perplexity()};
  if (!options.device) return result;
  const TokenIds known(text.begin(), text.begin() + std::min(options.calibration_samples, std::ssize(text)));
  const Calibration calibration =
      options.calibration ? *options.calibration : Conversation(program, chip).calibrate(std::array{known});
  std::vector<Reading> devices(options.seeds);
  parallel_for(options.seeds, [&](int64_t seed) {
    Chip seeded = chip;
    seeded.device.seed += seed;
    const std::unique_ptr<ArrayModel> arrays = make_device_arrays(program, seeded, calibration);
    values::IdealArrays exact(program);
    device::ErrorMeter meter(program, *arrays, exact);
    const bool is_metered = measures_layers && seed == 0;
    devices[seed] = read_text(program, chip, text, is_metered ? &meter : arrays.get());
    if (is_metered) result.layers = meter.layers();
  });
  for (const Reading& device : devices) {
    result.by_seed.push_back(device.perplexity());
    result.device += device.perplexity() / real(options.seeds);
    result.score_error += score_error(device, ideal) / real(options.seeds);
  }
  result.loss_margin = result.device / result.ideal * standard_error(devices, ideal);
  return result;
}

}  // namespace pimcc::api
