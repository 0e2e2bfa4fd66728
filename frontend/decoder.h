// Imports the steps of a language model so that one graph serves every position.
#pragma once

#include <filesystem>

#include "frontend/decoder_ports.h"
#include "ir/support/error.h"
#include "ir/support/files.h"

namespace pimcc {

/// The context is longer than the model's table of positions.
class TooFewPositions : public UserError {
 public:
  TooFewPositions(const std::string& message, int64_t most) : UserError(message), positions(most) {}
  int64_t positions;
};

/// An import fixes the position, and folds all that follows from it into constants: rotations, embeddings, masks. Those
/// that differ between two positions are collected for all, in tables, which a step then reads by a run-time position.
class Decoder {
 public:
  static constexpr int64_t kShortestContext = 3;

  Decoder(std::filesystem::path file, ImportOptions options, const Roles& roles);

  const DecoderPorts& ports() const { return ports_; }

  /// Comes first. Returns the step of one token at the last position but one, with its constants as they are.
  Graph prepare(int64_t context);

  /// So many tokens that fill the cache. The graph's first inputs are their ids and their positions.
  Graph last_step(int64_t tokens, std::vector<std::string>& notes) const;

 private:
  using Constants = std::map<std::string, Value>;

  struct Table {
    Value rows;        // one for each position
    int64_t axis = 0;  // of the tokens, in the constant that it stands for
  };

  Graph import(const DecoderStep& step, ImportOptions options, std::vector<std::string>& notes) const;
  /// Adds the constants that may depend on the position.
  Graph import_recording(const DecoderStep& step, Constants& constants) const;
  /// Those of the `wanted` names.
  Constants constants_of(const DecoderStep& step, const Constants& wanted) const;
  [[noreturn]] void refuse_context(const UserError& error) const;
  void make_tables(const Constants& changing);

  std::filesystem::path file_;
  MappedFile bytes_;
  OnnxModel model_;
  ImportOptions options_;
  DecoderPorts ports_;
  int64_t context_ = 0;
  std::map<std::string, Table> tables_;
};

}  // namespace pimcc
