#include "sim/trace/perfetto.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <set>

namespace pimcc {
namespace {

// Array groups work at the same time, and the slices of a track must not overlap, so each group has its own.
// So do the instructions on stages, which take the first of theirs that is free.
enum Track : int64_t { kTransfer = 1, kVector, kScalar, kFirstGroup, kReceiver = 1 << 16, kFirstStage };

int64_t track_of(const Instruction& instruction, bool is_on_receiver) {
  if (is_on_receiver) return kReceiver;
  switch (instruction.info().unit()) {
    case Unit::Matrix:
      return kFirstGroup + instruction.c;
    case Unit::Vector:
      return kVector;
    case Unit::Transfer:
      return kTransfer;
    default:
      return kScalar;
  }
}

std::string track_name(int64_t track) {
  if (track >= kReceiver) return track == kReceiver ? "receive" : fmt::format("stage {}", track - kFirstStage);
  if (track >= kFirstGroup) return fmt::format("array group {}", track - kFirstGroup);
  return std::array{"transfer", "vector", "scalar"}[track - kTransfer];
}

/// Perfetto keeps whole nanoseconds, and converts a slice's start and length separately. So both ends are rounded here.
int64_t whole_ns(double ns) { return std::llround(ns); }

/// A tenth of a nanosecond is added, since some versions of Perfetto cut the product with 1000 off instead of rounding.
std::string microseconds(int64_t ns) { return fmt::format("{}.{:03}1", ns / 1000, ns % 1000); }

}  // namespace

PerfettoTrace::PerfettoTrace(const Program& program, TraceLimits limits)
    : program_(program),
      limits_(std::move(limits)),
      shown_(program.cores.size(), limits_.cores.empty()),
      last_message_to_(program.cores.size()) {
  for (const int64_t core : limits_.cores) shown_.at(core) = true;
}

void PerfettoTrace::record(const TimedInstruction& timed) {
  const Instruction& instruction = program_.cores[timed.core].code[timed.index];
  // A send always finishes before its recv, and a core receives one message at a time.
  int64_t message = 0;
  if (instruction.code == Opcode::Send) message = last_message_to_[instruction.a] = ++messages_;
  if (instruction.code == Opcode::Recv) message = last_message_to_[timed.core];
  if (!shown_[timed.core] || timed.finish_ns < limits_.from_ns || timed.start_ns > limits_.to_ns) return;
  if (slices_.size() < limits_.most_slices) {
    slices_.push_back({timed, message});
  } else if (!cut_at_ns_) {
    cut_at_ns_ = timed.finish_ns;
  }
}

void PerfettoTrace::write(const std::function<void(std::string_view)>& write) const {
  std::vector<uint8_t> ends(messages_ + 1);
  std::vector<double> both_begun_ns(messages_ + 1);
  for (const Slice& slice : slices_) {
    if (slice.message == 0) continue;
    ++ends[slice.message];
    both_begun_ns[slice.message] = std::max(both_begun_ns[slice.message], slice.timed.start_ns);
  }

  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator = "\n";
  const auto event = [&](const std::string& fields) {
    text.append(std::exchange(separator, ",\n")).append("{").append(fields).append("}");
  };
  std::set<int64_t> named_cores;
  std::set<int64_t> named_tracks;
  std::vector<std::vector<double>> stage_ends_ns(program_.cores.size());
  for (const Slice& slice : slices_) {
    const TimedInstruction& timed = slice.timed;
    const Instruction& instruction = program_.cores[timed.core].code[timed.index];
    // Perfetto wants process ids above 0, and thread ids that are unique across processes.
    const int64_t process = timed.core + 1;
    int64_t track = track_of(instruction, timed.is_on_receiver);
    if (timed.is_on_stage) {
      std::vector<double>& ends_ns = stage_ends_ns[timed.core];
      const auto lane =
          std::ranges::find_if(ends_ns, [&](double end) { return end <= timed.start_ns; }) - ends_ns.begin();
      ends_ns.resize(std::max<size_t>(ends_ns.size(), lane + 1));
      ends_ns[lane] = timed.finish_ns;
      track = kFirstStage + lane;
    }
    const int64_t thread = track * (std::ssize(program_.cores) + 1) + process;
    const std::string place = fmt::format(R"("pid":{},"tid":{})", process, thread);
    if (named_cores.insert(process).second) {
      event(fmt::format(R"("ph":"M","name":"process_name",{},"args":{{"name":"core {}"}})", place, timed.core));
    }
    if (named_tracks.insert(thread).second) {
      event(fmt::format(R"("ph":"M","name":"thread_name",{},"args":{{"name":"{}"}})", place, track_name(track)));
    }
    std::string name(instruction.info().name);
    if (timed.layer != kNoLayer) name.append(" ").append(program_.layer_name(timed.layer));
    // Perfetto points an arrow at the slice that starts later, so a recv is drawn from when its send has begun.
    const bool is_send = instruction.code == Opcode::Send;
    const int64_t start = whole_ns(is_send ? timed.start_ns : std::max(timed.start_ns, both_begun_ns[slice.message]));
    const int64_t finish = whole_ns(timed.finish_ns);
    event(fmt::format(R"("ph":"X","name":{},"cat":"{}",{},"ts":{},"dur":{},)"
                      R"("args":{{"index":{},"sample":{},"code":"{}","start_ns":{:.3f},"finish_ns":{:.3f}}})",
                      json_quote(name), instruction.info().name, place, microseconds(start),
                      microseconds(finish - start), timed.index, timed.sample, disassemble(instruction), timed.start_ns,
                      timed.finish_ns));
    if (ends[slice.message] == 2) {
      event(fmt::format(R"("ph":{},"name":"message","cat":"message","id":{},{},"ts":{})",
                        is_send ? R"("s")" : R"("f","bp":"e")", slice.message, place,
                        microseconds(is_send ? start : std::max(start, finish - 1))));
    }
    if (text.size() < size_t{1} << 20) continue;
    write(text);
    text.clear();
  }
  write(text.append("\n]}\n"));
}

}  // namespace pimcc
