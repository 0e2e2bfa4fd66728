// Imports the steps of a language model so that one graph serves every position.
#pragma once

#include <filesystem>
#include <functional>

#include "frontend/decoder/outline.h"
#include "frontend/decoder/ports.h"
#include "frontend/decoder/tables.h"
#include "frontend/onnx/weight_notes.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/program/prompt_range.h"

namespace pimcc {

/// The context is longer than the model's table of positions.
class TooFewPositions : public UserError {
 public:
  TooFewPositions(const std::string& message, int64_t most) : UserError(message), positions(most) {}
  int64_t positions;
};

/// Shapes follow the position, so an import fixes it, and folds all that follows from it into constants: rotations,
/// embeddings, masks. The model's outline is therefore imported at every position. A constant that changes becomes a
/// table, which the step reads by its run-time position. With those tables, and with the cache kept on the chip, each
/// position must give the same graph. A model that does not is refused by the layer that differs.
class Decoder {
 public:
  static constexpr int64_t kShortestContext = 3;

  /// Rewrites a step that is not at position 0, so that nothing of the cache's length is left in it.
  using CacheKeeping = std::function<void(Graph&, const DecoderStep&)>;

  Decoder(std::filesystem::path file, ImportOptions options, const Roles& roles);

  const DecoderPorts& ports() const { return ports_; }

  /// Comes first. Returns the step of one token at the last position, with its constants as they are.
  Graph set_context(int64_t context);
  /// Comes second.
  void tabulate(const CacheKeeping& keep_cache);
  /// A prompt is one step of the model, so what follows the sequence's length is the same for all its tokens. Makes the
  /// tables suit a prompt of this length if it can. Returns the prompts that they then suit, unless they suit all.
  std::optional<PromptRange> suit_prompt(int64_t tokens);

  /// So many tokens that fill the cache. The graph's first inputs are their ids and their positions.
  Graph last_step(int64_t tokens, std::vector<std::string>& notes) const;
  /// The same without weights.
  Graph last_outline(int64_t tokens) const;

 private:
  struct Imported {
    Graph graph;
    SiteValues constants;
    NodeNotes notes;
  };

  Imported import(const OnnxModel& model, const DecoderStep& step, const PositionTables& tables) const;
  Imported outline_at(int64_t position) const { return import(outline_, {position, 1, context_}, tables_); }
  /// Nothing if the model does not take so many tokens at once.
  std::optional<SiteValues> constants_of(int64_t position, int64_t tokens) const;
  [[noreturn]] void refuse_context(const UserError& error) const;

  std::vector<int64_t> positions_to_check() const;
  /// False if it came upon a new table, and has to begin again.
  bool check_positions(const CacheKeeping& keep_cache);
  void check_first_position(const Graph& first) const;
  std::optional<PromptRange> find_longest_prompt() const;

  std::filesystem::path file_;
  MappedFile bytes_;
  OnnxModel model_;
  ImportOptions options_;
  DecoderPorts ports_;
  OnnxModel outline_;
  int64_t context_ = 0;
  bool has_weights_ = true;
  PositionTables tables_;
};

}  // namespace pimcc
