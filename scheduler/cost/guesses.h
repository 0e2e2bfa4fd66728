// The compiler's guesses: figures that follow from no rule of the chip. They steer choices, so a change makes programs
// faster or slower, but never wrong. Those of the search are in scheduler/search/guesses.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pimcc::guess {

// The clock and the closed forms.

/// Cycles of the front end for one op: the op and, on average, the register loads before it.
constexpr double kCyclesToIssue = 2.5;
/// No program keeps more instructions in flight, whatever the chip's rob_size.
constexpr int64_t kLargestRob = 1024;
/// The pairs of cores over which the mean time of a flit is taken.
constexpr int64_t kFlitSamples = 61;

// A layer's estimate.

/// The figures that the search varies. These values suit large networks, and were tuned on the benchmark's.
struct Estimate {
  double far_share = 0.15;       // how far a typical message goes: 0 is next door, 1 a random core
  double serial_wait = 0.4;      // array times for which a rendezvous waits for its peer, at a rob_size of 1
  double overlapped_wait = 0.1;  // and above
  double misalignment = 0.75;    // extra boxes along an axis that a box's input straddles
  double message_weight = 1;     // on the time that each message loses, whatever its size
  // The latency is taken to be every layer's delay, plus shares of the longest span and of a core's mean work.
  double span_weight = 0.35;
  double work_weight = 1;
  double delay_weight = 1;
  double size_weight = 1;  // on what a loop's task is charged for its instructions

  double task_elements = 512;  // below which a task's messages cost more than sharing the work saves

  bool operator==(const Estimate&) const = default;
};
/// The search's first alternative, as tools/dev/fit_estimate.cpp fits it on random small networks and chips. It takes
/// 13% off the latency of others of that kind, but adds up to 16% to large networks.
constexpr Estimate kFittedEstimate = {
    .overlapped_wait = 0.04, .message_weight = 0.4, .work_weight = 0.4, .task_elements = 205};

/// However many splits there are, this share of the products is added to another.
constexpr double kLeastAddedShare = 0.3;
/// Of an array time: what a task waits at its end for mvmuls that overlap nothing.
constexpr double kDrainShare = 0.5;
/// Vector ops on each finished output, as for a bias and an activation.
constexpr double kTailOps = 3;
/// What sending a box costs its core, as a share of receiving its input.
constexpr double kSendShare = 0.5;
/// Of a depthwise layer on the vector unit: its ops besides those of the taps, how often its tensor travels, and the
/// share of its span by which it delays a pipeline.
constexpr double kDepthwiseExtraOps = 4;
constexpr double kDepthwiseTransfers = 3;
constexpr double kDepthwiseDelayShare = 0.5;

/// The instructions of a task that runs a loop, with its copies, stages and messages.
constexpr double kOpsOfLoopTask = 12;
/// Of the shorter of a loop's time and its core's other work, the share that the longer does not hide.
constexpr double kUnhiddenShare = 0.5;
/// What a loop's task is charged beyond its core's time, so that boxes are large and programs small: for itself, for
/// each task that it reads, and as a share of its layer's span, which keeps the tasks few however large the input is.
constexpr double kCyclesPerLoopTask = 4000;
constexpr double kCyclesPerNeighbour = 1500;
constexpr double kSpanSharePerTask = 0.1;
/// On a chip with such loops, a node without weights is dealt to one core in so many.
constexpr int64_t kCoresPerVectorTask = 4;

// Which lowerings are tried.

/// The inputs that a loop reads take at most this part of the local memory, and this many bytes.
constexpr int64_t kSheetsPerMemory = 3;
constexpr int64_t kLargestSheet = 1 << 22;
/// The mapper gives them the room of so many buffers.
constexpr int64_t kBuffersPerSheet = 2;

/// A buffer takes at most this part of the local memory, and gains nothing from being larger than this many bytes.
constexpr int64_t kBuffersPerMemory = 8;
constexpr int64_t kLargestUsefulBuffer = 1 << 17;
/// A tile's input takes at most this part of it.
constexpr int64_t kTileInputsPerMemory = 4;
/// Filters are cut into at most so many blocks, and no finer than this unless a crossbar is narrower.
constexpr int64_t kMostBlocks = 64;
constexpr int64_t kSmallestBlock = 16;
/// Outputs are packed until their inputs fill so many tiles, within these bounds for the height and the width.
constexpr int64_t kPackedTiles = 2;
constexpr int64_t kPackAlwaysTried = 2;
constexpr std::array<int64_t, 2> kLargestPack = {4, 32};
/// On noisy cells, a filter of at most so many weights gets a column for each tap.
constexpr int64_t kShortFilter = 32;
/// Unless its sums are narrower than this.
constexpr int64_t kFineSumBits = 16;
/// More mvmuls in flight on one core gain nothing.
constexpr int64_t kMostMvmulsInFlight = 8;
/// Counted from the fewest splits whose parts fit a core.
constexpr int64_t kSplitsTried = 4;
/// Candidates whose crossbars and spans fall in the same buckets count as alike.
constexpr double kBucketsPerDoubling = 5;
/// A layout is kept for other recipes unless another beats it by this factor.
constexpr double kLayoutMargin = 1.1;
/// In a stream a layer's delay matters less than its work.
constexpr double kStreamDelayWeight = 0.125;

// Choosing among them for latency.

/// From one bound on the span to the next.
constexpr double kSpanBoundGrowth = 1.2;
/// To which a crossbar's price is found, in powers of two.
constexpr double kPriceResolution = 0.02;
/// The shares of the crossbars that are spent, one after another, until the parts can be packed into cores.
constexpr std::array<double, 5> kCrossbarShares = {1.0, 0.96, 0.92, 0.85, 0.75};
/// If they never can, the largest part that is allowed shrinks by this factor.
constexpr int64_t kPartShrink = 4;

// Choosing for throughput.

/// No one setting suits all models, so the objective tries several and times each program.
struct StageGuesses {
  double delay_share = 0.1;            // the most that one layer may lag its input, as a share of a stage
  double vector_weight = 1;            // on the estimated work of nodes without weights
  double window_tasks_per_core = 1.5;  // see Plan
  int64_t band_rows = 1;               // of the mesh, that the stages follow each other along

  bool operator==(const StageGuesses&) const = default;
};
constexpr std::array<StageGuesses, 5> kStageTrials = {
    {{0.13, 1.2, 0.75}, {0.1, 1, 1.5}, {0.1, 0.6, 1}, {0.15, 1.5, 1}, {0.5, 1, 1}}};
/// Cores that stream are so quick that the links of one row of the mesh cannot carry a layer's output.
constexpr std::array<StageGuesses, 5> kStreamingStageTrials = {
    {{0.1, 1, 2.5, 6}, {0.05, 1, 1.5, 6}, {0.1, 0.6, 1, 4}, {0.2, 1.5, 2.5, 6}, {0.1, 1, 1.5, 1}}};
/// Where samples overlap, a layer's delay hardly counts: the interval is the work of the busiest core.
constexpr Estimate kOverlappedEstimate = {
    .span_weight = 0.5, .work_weight = 1, .delay_weight = 0.02, .size_weight = 0.1};
/// A stream is judged by its busiest core, which small boxes help to keep fed.
constexpr Estimate kStagedEstimate = {.size_weight = 0.1};
/// The samples in flight that are tried: many, and few for a chip with little memory.
constexpr std::array<int64_t, 2> kSamplesInFlight = {32, 4};
/// The share of a local memory that may hold data for later rounds.
constexpr double kRingMemoryShare = 0.75;
/// From one length of a stage to the next, and in addition when the parts did not fit along the cores.
constexpr double kStageGrowth = 1.03;
constexpr double kStageGrowthAfterMisfit = 1.02;
/// Vector ops on each element that a node without weights reads.
constexpr double kOpsPerVectorNode = 2;

/// The most cores that one multicast serves besides its first. Its sender asks each in turn.
constexpr size_t kMostListeners = 15;

// Rewriting.

/// The most layers in one phase.
constexpr int64_t kLongestPhase = 12;
/// Of the time that weights take to arrive, the share that fetching ahead does not hide.
constexpr double kExposedFetchShare = 0.5;
/// The most weights that one load brings, and the share of a local memory that may hold them before their turn.
constexpr int64_t kFetchedWeights = 16384;
constexpr double kPrefetchMemoryShare = 0.3;
/// Up to so many times the chip's size, it matters what stays for good.
constexpr int64_t kNearChipSize = 4;
/// Rewriting is also tried for a model that fits, unless the chip holds it so many times and so has room for replicas.
constexpr int64_t kRoomForReplicas = 8;
/// The sizes that are tried for the crossbars of a core that phases take turns at.
constexpr size_t kWorkingSizesTried = 5;
/// After so many larger numbers of chips in a row that gain nothing, no more are tried.
constexpr int64_t kChipCountsWithoutGain = 2;

// Several chips.

/// For placement, a link between chips is as long as the time in which it carries so many flits.
constexpr int64_t kFlitsPerCrossing = 10;
/// The share of the crossbars that replicas may fill. The rest gives a choice of where to cut.
constexpr double kSeveralChipsShare = 0.85;

/// A program has at least about so many instructions for each op of its tasks.
constexpr int64_t kInstructionsPerOp = 2;

// Placement.

/// The cores that load the inputs: at most so many, and one in so many for latency and for throughput.
constexpr int64_t kMostLoaders = 16;
constexpr int64_t kCoresPerLoader = 4;
constexpr int64_t kCoresPerStageLoader = 20;
/// The stretches of time in which a core's load is kept: for the first placement, and for annealing.
constexpr int64_t kPlacementBins = 64;
constexpr size_t kAnnealingBins = 32;
/// What a flit costs other messages on contended links, in latencies of its path.
constexpr double kCrowdingPerFlit = 0.1;
/// A part's traffic, in multiples of its output.
constexpr double kTrafficPerOutput = 2;
/// On the distance to the layer's previous part, against that to the part's reader.
constexpr double kSiblingWeight = 0.5;
/// Annealing looks at about so many links, of which a move's own overhead is worth some, in sweeps over all parts.
constexpr int64_t kAnnealingWork = 40'000'000;
constexpr int64_t kLinksPerMove = 16;
constexpr int64_t kFewestSweeps = 2;
constexpr int64_t kMostSweeps = 1000;
/// As a share of a part's mean cost.
constexpr double kFirstTemperature = 0.2;
/// One in so many moves stays near the part's own core, instead of going to one that it talks to.
constexpr int64_t kMovesPerLocalMove = 4;

// The size of tasks on the vector unit. A grain is a core's share of a tensor.

/// Of one load of a constant, or one store.
constexpr int64_t kGlobalPieceElements = 4096;
/// Inputs arrive in finer pieces, so that the first layer can start early.
constexpr int64_t kInputPiecesPerGrain = 4;
/// They are whole rows, unless those are longer than this and fewer than the loaders.
constexpr int64_t kLongRowElements = 1024;
/// A task takes up to so many grains if that saves moving them.
constexpr int64_t kGrainsKeptTogether = 4;
/// Element-wise tasks follow their operand's tasks unless its segments, or those tasks' shares, are shorter on average.
constexpr int64_t kSmallestMeanSegment = 8;
constexpr int64_t kSmallestMeanRegion = 32;
/// The element-wise nodes of one task.
constexpr int32_t kLongestTail = 32;
/// An operand in so few segments is read where it lies: of an element-wise node, and a line of a pool.
constexpr size_t kSegmentsReadInPlace = 3;
constexpr size_t kLineSegmentsReadInPlace = 4;
/// For judging whether a repeated operand is copied together: its repeats, and the instruction gaps that each costs.
constexpr int64_t kTypicalRepeats = 16;
constexpr double kGapsPerStretch = 4;
/// Pools and reductions follow their producers' cut of the channels if it is no finer than this.
constexpr int64_t kFewestChannels = 16;
/// A pool's buffer holds so many lines of its input, and its boxes are so much wider than tall.
constexpr int64_t kWindowLinesPerBuffer = 4;
constexpr double kWindowBoxAspect = 4;
/// A round of a reduction folds at least so many rows, of at most so many elements.
constexpr int64_t kFewestRowsReduced = 8;
constexpr int64_t kWidestReduction = 2048;
/// Of a product of two run-time tensors: the dot products in a task, and the pieces in which its right operand travels.
constexpr int64_t kFewestDotsPerTask = 64;
constexpr int64_t kDotOperandPieces = 4;
/// So few dot products are an instruction each, which every interpreter of programs knows.
constexpr int64_t kFewestRowProducts = 1024;
/// Equal tasks are dealt to the cores in turn if there is one for at least every so many.
constexpr int64_t kCoresPerEvenTask = 2;
/// A cache is cut into blocks of about so many elements, if it has the cores for them.
constexpr int64_t kCacheBlockElements = 32768;
/// The share of a local memory that may hold state. The rest is three buffers.
constexpr double kStateMemoryShare = 0.625;
/// The most tokens of all sequences in one run of a prefill, and the work that such a run may grow to.
constexpr int64_t kPrefillTokens = 64;
constexpr int64_t kPrefillMacs = 20'000'000'000;
/// A prefill may have so many times a layer's lanes, and keeps them if they make it so much quicker.
constexpr int64_t kPrefillLanes = 4;
constexpr double kPrefillLaneGain = 1.05;
/// Of the global memory, this share is left for spills when the largest batch is worked out.
constexpr double kSpillReserve = 0.01;
/// If a reordering leaves segments shorter than this on average, its source is first gathered into large pieces.
constexpr int64_t kShortSegment = 12;
constexpr int64_t kReorderPieceElements = 16384;
/// A scattered operand is sent with its gaps, unpacked, while they are small against its bytes and its copies.
constexpr int64_t kBytesPerGapByte = 2;
constexpr int64_t kBytesWorthACopy = 48;

// The schedulers.

/// The gaps of a core that PEFT looks at.
constexpr int kGapsTried = 64;
/// DCP's paper opens a new core rather than lengthen the critical path. A chip has no more, so that is only dear.
constexpr double kLateWeight = 8;
/// On the time that a core spends on receiving a task's operands, which delays its other tasks too.
constexpr double kReceivingWeight = 2;
/// A task that may run anywhere tries the cores of so many predecessors and successors, and so many that rotate over
/// the chip.
constexpr size_t kNeighboursTried = 16;
constexpr int32_t kRotatingCores = 16;
/// The side of the square that they rotate over. A farther core that looks free costs later tasks more than it saves.
constexpr int32_t kTaskReach = 16;

// The order of messages.

/// A core declines data that it does not need yet once this share of its memory holds such data.
constexpr double kUnreadMemoryShare = 0.25;
/// How far a sender looks for its next message: parcels in its outbox, and receivers of each.
constexpr size_t kParcelsTried = 32;
constexpr size_t kDeliveriesTried = 64;
/// The cycles for which a sender waits for a busy receiver rather than compute. Parcels for later rounds would all be
/// left to the end of this one, so they get more.
constexpr double kPatience = 16;
constexpr double kPatienceForLaterRounds = 256;
/// A message may take 1 ns longer to get through for every 10 ns by which its reader is due earlier.
constexpr double kUrgencyWeight = 0.1;

}  // namespace pimcc::guess
