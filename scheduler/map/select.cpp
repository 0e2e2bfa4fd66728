// Layers run as a pipeline, so the latency is taken to be a share of the longest span, plus every layer's delay, plus
// the work spread over all cores. For each bound on the span, a price per crossbar is raised until the layers' cheapest
// candidates fit.
#include "scheduler/map/select.h"

#include <algorithm>
#include <cmath>

#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

// Prices are in ns a crossbar, as powers of two. At the lowest, size does not matter; at the highest, nothing else
// does.
constexpr double kLowestPrice = -10;
constexpr double kHighestPrice = 60;

class Selector {
 public:
  Selector(const std::vector<Family>& families, int64_t crossbars, const Chip& chip, const guess::Estimate& guesses)
      : families_(families),
        crossbars_(crossbars),
        span_weight_(guesses.span_weight),
        delay_weight_(guesses.delay_weight),
        work_weight_(guesses.work_weight / real(chip.cores)) {}

  std::optional<Allotment> run() const {
    double tightest = 0;  // of the bounds on the span that every layer can meet
    double loosest = 0;
    for (const Family& family : families_) {
      const auto [fastest, slowest] = std::ranges::minmax(family.candidates, {}, &Candidate::span_ns);
      tightest = std::max(tightest, fastest.span_ns);
      loosest = std::max(loosest, slowest.span_ns);
    }
    std::optional<Allotment> best;
    for (double span_ns = tightest;; span_ns = span_ns * guess::kSpanBoundGrowth + 1) {
      std::optional<Allotment> allotment = fit(span_ns);
      if (allotment && (!best || allotment->latency_ns < best->latency_ns)) best = std::move(allotment);
      const bool cannot_improve = best && span_ns * span_weight_ > best->latency_ns;
      if (span_ns >= loosest || cannot_improve) break;
    }
    return best;
  }

 private:
  double own_ns(const Candidate& candidate) const {
    return delay_weight_ * candidate.delay_ns + work_weight_ * candidate.work_ns;
  }

  const Candidate& cheapest(const Family& family, double span_ns, double price) const {
    const Candidate* best = nullptr;
    double best_cost = 0;
    for (const Candidate& candidate : family.candidates) {
      if (candidate.span_ns > span_ns) continue;
      const double cost = own_ns(candidate) + price * real(candidate.crossbars);
      if (best != nullptr && cost >= best_cost) continue;
      best = &candidate;
      best_cost = cost;
    }
    return *best;
  }

  Allotment at_price(double span_ns, double price) const {
    Allotment allotment;
    double longest = 0;
    for (const Family& family : families_) {
      const Candidate& choice = cheapest(family, span_ns, price);
      allotment.choices.push_back(&choice);
      allotment.crossbars += choice.crossbars * std::ssize(family.members);
      allotment.latency_ns += own_ns(choice) * real(std::ssize(family.members));
      longest = std::max(longest, choice.span_ns);
    }
    allotment.latency_ns += span_weight_ * longest;
    return allotment;
  }

  /// At the lowest price at which the choices fit, found by bisection.
  std::optional<Allotment> fit(double span_ns) const {
    double too_cheap = kLowestPrice;
    double dear_enough = kHighestPrice;
    Allotment fitting = at_price(span_ns, std::exp2(dear_enough));
    if (fitting.crossbars > crossbars_) return std::nullopt;
    while (dear_enough - too_cheap > guess::kPriceResolution) {
      const double middle = (too_cheap + dear_enough) / 2;
      Allotment allotment = at_price(span_ns, std::exp2(middle));
      if (allotment.crossbars <= crossbars_) {
        dear_enough = middle;
        fitting = std::move(allotment);
      } else {
        too_cheap = middle;
      }
    }
    return fitting;
  }

  const std::vector<Family>& families_;
  int64_t crossbars_;
  double span_weight_;
  double delay_weight_;
  double work_weight_;
};

}  // namespace

std::optional<Allotment> select_for_latency(const std::vector<Family>& families, int64_t crossbars, const Chip& chip,
                                            const guess::Estimate& guesses) {
  return Selector(families, crossbars, chip, guesses).run();
}

}  // namespace pimcc
