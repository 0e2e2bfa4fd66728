// The search's guesses. Its work is counted in the time that it takes to lower and time one instruction.
#pragma once

#include "scheduler/cost/guesses.h"

namespace pimcc::guess {

struct Effort {
  int64_t work;                // in all, unless the trials below take more
  int64_t least_trials;        // like the first, for each recipe that the objective opens with
  int64_t most_trials;         // like the first: a small model needs less than all the work
  int64_t patience_per_layer;  // trials in a row that gain nothing
};
constexpr std::array<Effort, 3> kEfforts = {{{0, 0, 0, 0}, {3'000'000, 2, 120, 10}, {40'000'000, 30, 2000, 100}}};
/// On a chip with loops, an instruction takes so many times longer to lower and time.
constexpr int64_t kWorkPerLoopInstruction = 3;
/// Less than this is no reason to go on.
constexpr double kLeastGain = 1.003;
/// Within this of the bound, the search ends.
constexpr double kNearBound = 1.1;
/// The instructions of the opening trials together; the first is always made.
constexpr int64_t kOpeningInstructions = 5'000'000;
/// Of a trial for throughput, and how many of them take the work of one instruction to time.
constexpr int64_t kTrialSamples = 3;
constexpr int64_t kSamplesPerWork = 2;

/// What else a trial takes: in itself, for each core, and for each task to be scheduled and then to be lowered.
constexpr int64_t kWorkPerTrial = 1000;
constexpr int64_t kWorkPerCore = 2;
constexpr int64_t kWorkToSchedule = 10;
constexpr int64_t kWorkToLower = 15;
/// The same for the mapper's estimates, and for annealing.
constexpr int64_t kWorkPerEstimate = 1;
constexpr int64_t kAnnealingWorkPerPart = 200;
constexpr int64_t kMostAnnealingWork = 160'000;
/// So many refused trials take as long as one that is timed.
constexpr int64_t kRefusalsPerTrial = 4;

/// A trial is given up if its program is so many times larger than the first one's, and no longer small.
constexpr int64_t kMostTrialGrowth = 2;
constexpr int64_t kSmallProgram = 100'000;
/// On a chip with loops, the search for latency lets a program grow by this factor, or up to so many instructions.
constexpr double kLoopProgramGrowth = 1.1;
constexpr int64_t kSmallLoopProgram = 48'000;
/// A trial is also given up if its forecast is so far behind. Forecasts are off by about a tenth.
constexpr double kHopelessForecast = 1.15;
/// If the work allows fewer trials than this, the recipes are chosen by their forecasts, with this share of the work.
constexpr int64_t kTrialsToWalk = 20;
constexpr double kForecastShare = 0.25;
/// And of at most so many recipes.
constexpr int64_t kMostForecasts = 10;
/// A forecast leaves out the time for which a sender is busy, which is what more loaders share.
constexpr double kMoreLoadersCredit = 0.94;
/// There a recipe is built on if its forecast is so far ahead, and is not timed if it is so far behind the first.
constexpr double kClearForecast = 1.02;
constexpr double kPromisingForecast = 1.06;

/// Recipes are compared without annealing if that is more than this share of a trial. The best few are then annealed.
constexpr double kAnnealingShare = 0.25;
constexpr size_t kFinalists = 4;
constexpr size_t kFinalistsAnnealed = 2;
/// Trials that run at once. A large batch learns less from each, so it needs a budget of many.
constexpr int64_t kSmallBatch = 2;
constexpr int64_t kLargeBatch = 4;
constexpr int64_t kTrialsForLargeBatches = 200;
/// Of moves, in search of a batch of recipes that are new.
constexpr int64_t kMostDrawsForBatch = 1000;
/// The shares of the work within which recipes are tried: each move once, and then pairs at random.
constexpr double kFirstRoundShare = 0.8;
constexpr double kRecipeShare = 0.4;
/// For energy, the work of all cores counts so much more than the time.
constexpr double kEnergyWorkFactor = 30;

/// What every layer is blamed for in addition, against the mean.
constexpr double kBlamelessShare = 0.3;
/// In one move.
constexpr int64_t kMostLayersMoved = 6;
constexpr int kCoresDrawn = 3;
constexpr int kMoveAttempts = 20;
constexpr int64_t kMostPartsForDcp = 200;

}  // namespace pimcc::guess
