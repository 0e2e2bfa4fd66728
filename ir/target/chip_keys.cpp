#include "ir/target/chip_keys.h"

#include <algorithm>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/target/technology.h"

namespace pimcc {
namespace {

using enum Quantity;
using namespace law;  // NOLINT(google-build-using-namespace): the table's rows name them

constexpr KeyRange kSwitch{};
constexpr KeyRange kBits{Bits, 1, 32};
constexpr KeyRange kSignedBits{Bits, 2, 32};
constexpr KeyRange kCoreCount{Plain, 1, limits::kCores};
constexpr KeyRange kLines{Plain, 1, 65536};
constexpr KeyRange kCount{Plain, 1, 1 << 20};
constexpr KeyRange kWidth{Bytes, 1, 1 << 20};
constexpr KeyRange kRoom{Bytes, 0, 0x1p40};
constexpr KeyRange kBankLines{Plain, 0, 65536};
constexpr KeyRange kCycles{Plain, 0, 1e6};
constexpr KeyRange kPeriod{Period, 1e-3, 1e6};
constexpr KeyRange kTime{Nanoseconds};
constexpr KeyRange kEnergy{Picojoules};
constexpr KeyRange kPower{Milliwatts};
// Scaling an ADC to 32 bits takes its costs this far.
constexpr KeyRange kStageEnergy{Picojoules, 0, 1e15};
constexpr KeyRange kStagePower{Milliwatts, 0, 1e15};
constexpr KeyRange kArea{Area};
constexpr KeyRange kShare{Plain, 0, 1};
constexpr KeyRange kExponent{Plain, 0, 4};

#define AT(member) [](Chip& chip) -> ChipField { return &chip.member; }
// The sections of pimsim-nn's file.
#define CORE "core_config."
#define ARRAY CORE "matrix_config."
#define LOCAL CORE "local_memory_config."
#define GLOBAL "global_memory_config."

// clang-format off
// A key comes after those that its laws read.
constexpr ChipKey kKeys[] = {
    {"technology.node",                 AT(technology.node_nm),                {Nanometres, kSmallestNodeNm, kLargestNodeNm}},
    {"technology.voltage",              AT(technology.volts),                  {Volts, -1e9, 1e9}, kCharged, {&kSupply}},

    {"core.count",                      AT(cores),                             kCoreCount, kCapacity | kCharged, {}, "core_cnt"},
    {"core.period",                     AT(period_ns),                         kPeriod, kOfLogic, {}, CORE "period"},
    {"core.rob_size",                   AT(rob_size),                          {Plain, 1, 65536}, kFree, {}, CORE "rob_size"},
    {"core.controller_static_power",    AT(controller_static_mw),              kPower, kOfLogic, {}, CORE "controller_static_power"},
    {"core.other_static_power",         AT(other_static_mw),                   kPower, kOfLogic, {}, CORE "scalar_static_power"},
    {"core.power_gating",               AT(power_gating),                      kSwitch},
    {"core.loops",                      AT(loops),                             kSwitch, kCapacity},
    {"core.duplex",                     AT(duplex),                            kSwitch, kCharged},
    {"core.instruction_bytes",          AT(instruction_bytes),                 kRoom, kCharged},
    {"core.instruction_energy",         AT(instruction_pj),                    kEnergy, kOfMemory},

    {"crossbar.count",                  AT(crossbar.count),                    {Plain, 1, 1 << 24}, kCapacity | kCharged, {}, ARRAY "xbar_array_count"},
    {"crossbar.rows",                   AT(crossbar.rows),                     kLines, kTiling},
    {"crossbar.columns",                AT(crossbar.columns),                  kLines, kTiling},
    {"crossbar.cell_bits",              AT(crossbar.cell_bits),                kBits, kTiling, {}, ARRAY "cell_precision"},
    {"crossbar.period",                 AT(crossbar.period_ns),                kPeriod, kOfLogic, {}, ARRAY "period"},
    {"crossbar.pipelined",              AT(crossbar.pipelined),                kSwitch, kFree, {}, ARRAY "pipeline_mode"},
    {"crossbar.read_time",              AT(crossbar.read_ns),                  kTime, kOfCells, {&kReadTime}, ARRAY "xbar_latency"},
    {"crossbar.read_power",             AT(crossbar.read_mw),                  kPower, kArrayWork | kOfCells, {&kReadPower}, ARRAY "xbar_read_power"},
    {"crossbar.read_energy",            AT(crossbar.read_pj),                  kEnergy, kArrayWork | kOfCells, {&kReadEnergy}},
    {"crossbar.product_energy",         AT(crossbar.product_pj),               kEnergy, kOfCells, {&kReadEnergy}},
    {"crossbar.static_power",           AT(crossbar.static_mw),                kPower, kOfCells, {&kCells}},
    {"crossbar.digital",                AT(crossbar.digital),                  kSwitch, kCharged},
    {"crossbar.signed_cells",           AT(crossbar.signed_cells),             kSwitch},
    {"crossbar.rewritable",             AT(crossbar.rewritable),               kSwitch},
    {"crossbar.systolic",               AT(crossbar.systolic),                 kSwitch},
    {"crossbar.second_set",             AT(crossbar.second_set),               kSwitch, kCharged},
    {"crossbar.bank_rows",              AT(crossbar.bank_rows),                kBankLines, kCharged},
    {"crossbar.bank_columns",           AT(crossbar.bank_columns),             kBankLines, kCharged},
    {"crossbar.write_time",             AT(crossbar.write_ns),                 kTime, kOfCells},
    {"crossbar.write_energy",           AT(crossbar.write_pj),                 kEnergy, kOfCells, {&kCellBits, &kWriteSpeed}},
    {"crossbar.endurance",              AT(crossbar.endurance),                {Plain, 1, 1e30}},
    {"crossbar.phases",                 AT(crossbar.phases),                   {Plain, -1e9, 1e9}, kCharged},
    {"crossbar.input_share",            AT(crossbar.input_share),              kShare},
    {"crossbar.weight_share",           AT(crossbar.weight_share),             kShare},

    {"input_buffer.cycles",             AT(input_buffer.cycles),               kCycles, kFree, {}, ARRAY "input_buffer_latency_cycle"},
    {"input_buffer.static_power",       AT(input_buffer.static_mw),            kStagePower, kOfLogic, {}, ARRAY "input_buffer_static_power"},
    {"input_buffer.dynamic_power",      AT(input_buffer.dynamic_mw),           kStagePower, kArrayWork | kOfLogic, {}, ARRAY "input_buffer_dynamic_power"},
    {"input_buffer.energy",             AT(input_buffer.use_pj),               kStageEnergy, kArrayWork | kOfLogic},

    {"dac.bits",                        AT(dac.bits),                          kBits, kFree, {}, ARRAY "dac_resolution"},
    {"dac.count",                       AT(dac.count),                         kCount, kCharged, {&kDacCount}, ARRAY "dac_count"},
    {"dac.cycles",                      AT(dac.cycles),                        kCycles, kFree, {}, ARRAY "dac_latency_cycle"},
    {"dac.static_power",                AT(dac.static_mw),                     kStagePower, kOfConverter, {&kDacEnergy}, ARRAY "dac_static_power"},
    {"dac.dynamic_power",               AT(dac.dynamic_mw),                    kStagePower, kArrayWork | kOfConverter, {&kDacEnergy}, ARRAY "dac_dynamic_power"},
    {"dac.energy",                      AT(dac.use_pj),                        kStageEnergy, kArrayWork | kOfConverter, {&kDacEnergy}},
    {"dac.pulse_width",                 AT(dac.pulse_width),                   kSwitch, kCharged},
    {"dac.signed_inputs",               AT(dac.signed_inputs),                 kSwitch},
    {"dac.data_share",                  AT(dac.data_share),                    kShare},

    {"sample_hold.cycles",              AT(sample_hold.cycles),                kCycles, kFree, {}, ARRAY "sample_hold_latency_cycle"},
    {"sample_hold.static_power",        AT(sample_hold.static_mw),             kStagePower, kOfConverter, {}, ARRAY "sample_hold_static_power"},
    {"sample_hold.dynamic_power",       AT(sample_hold.dynamic_mw),            kStagePower, kArrayWork | kOfConverter, {}, ARRAY "sample_hold_dynamic_power"},
    {"sample_hold.energy",              AT(sample_hold.use_pj),                kStageEnergy, kArrayWork | kOfConverter},

    {"adc.bits",                        AT(adc.bits),                          kBits, kFree, {}, ARRAY "adc_resolution"},
    {"adc.count",                       AT(adc.count),                         kCount, kCharged, {&kAdcCount}, ARRAY "adc_count"},
    {"adc.cycles",                      AT(adc.cycles),                        kCycles, kFree, {&kAdcTime}, ARRAY "adc_latency_cycle"},
    {"adc.static_power",                AT(adc.static_mw),                     kStagePower, kOfConverter, {&kAdcPower}, ARRAY "adc_static_power"},
    {"adc.dynamic_power",               AT(adc.dynamic_mw),                    kStagePower, kArrayWork | kOfConverter, {&kAdcPower}, ARRAY "adc_dynamic_power"},
    {"adc.energy",                      AT(adc.use_pj),                        kStageEnergy, kArrayWork | kOfConverter, {&kAdcEnergy, &kAdcRateEnergy}},
    {"adc.shared_by",                   AT(adc.shared_by),                     {Plain, 1, 65536}, kCharged},
    {"adc.integrated_bits",             AT(adc.integrated_bits),               {Bits, 0, 16}, kCharged},
    {"adc.data_share",                  AT(adc.data_share),                    kShare},

    {"adder_tree.level_time",           AT(adder_tree.level_ns),               kTime, kOfLogic},
    {"adder_tree.energy",               AT(adder_tree.adder_pj),               kEnergy, kArrayWork | kOfLogic},

    {"shift_adder.cycles",              AT(shift_adder.cycles),                kCycles, kFree, {}, ARRAY "shift_adder_latency_cycle"},
    {"shift_adder.static_power",        AT(shift_adder.static_mw),             kStagePower, kOfLogic, {}, ARRAY "shift_adder_static_power"},
    {"shift_adder.dynamic_power",       AT(shift_adder.dynamic_mw),            kStagePower, kArrayWork | kOfLogic, {}, ARRAY "shift_adder_dynamic_power"},
    {"shift_adder.energy",              AT(shift_adder.use_pj),                kStageEnergy, kArrayWork | kOfLogic},

    {"output_buffer.cycles",            AT(output_buffer.cycles),              kCycles, kFree, {}, ARRAY "output_buffer_latency_cycle"},
    {"output_buffer.static_power",      AT(output_buffer.static_mw),           kStagePower, kOfLogic, {}, ARRAY "output_buffer_static_power"},
    {"output_buffer.dynamic_power",     AT(output_buffer.dynamic_mw),          kStagePower, kArrayWork | kOfLogic, {}, ARRAY "output_buffer_dynamic_power"},
    {"output_buffer.energy",            AT(output_buffer.use_pj),              kStageEnergy, kArrayWork | kOfLogic},

    {"scaler.time",                     AT(scaler.time_ns),                    kTime, kOfLogic},
    {"scaler.energy",                   AT(scaler.result_pj),                  kEnergy, kOfLogic},

    {"line_buffer.bytes",               AT(line_buffer.bytes),                 kRoom, kCharged},
    {"line_buffer.energy",              AT(line_buffer.use_pj),                kEnergy, kOfLogic},
    {"accumulator.bytes",               AT(accumulator.bytes),                 kRoom, kCapacity | kCharged},
    {"accumulator.energy",              AT(accumulator.use_pj),                kEnergy, kOfLogic},

    {"stages.scale",                    AT(stages.has[0]),                     kSwitch, kCapacity | kCharged},
    {"stages.add",                      AT(stages.has[1]),                     kSwitch, kCapacity | kCharged},
    {"stages.activate",                 AT(stages.has[2]),                     kSwitch, kCapacity | kCharged},
    {"stages.pool",                     AT(stages.has[3]),                     kSwitch, kCapacity | kCharged},
    {"stages.width",                    AT(stages.width),                      kCount, kCharged},
    {"stages.feed_width",               AT(stages.feed_width),                 {Plain, 0, 1 << 20}, kCharged},
    {"stages.chaining",                 AT(stages.chaining),                   kSwitch, kCharged},
    {"stages.cycles",                   AT(stages.cycles),                     kCycles},
    {"stages.energy",                   AT(stages.element_pj),                 kEnergy, kOfLogic},

    {"local_memory.bytes",              AT(local_memory.bytes),                {Bytes, 1, 0x1p31}, kCapacity | kCharged, {}, LOCAL "memory_size"},
    {"local_memory.width",              AT(local_memory.width),                kWidth, kFree, {}, LOCAL "data_width"},
    {"local_memory.period",             AT(local_memory.period_ns),            kPeriod, kOfMemory, {}, LOCAL "period"},
    {"local_memory.read_cycles",        AT(local_memory.read_cycles),          kCycles, kFree, {}, LOCAL "read_latency_cycle"},
    {"local_memory.write_cycles",       AT(local_memory.write_cycles),         kCycles, kFree, {}, LOCAL "write_latency_cycle"},
    {"local_memory.read_energy",        AT(local_memory.read_pj),              kEnergy, kOfMemory, {&kLocal.words, &kLocal.width}, LOCAL "read_dynamic_energy"},
    {"local_memory.write_energy",       AT(local_memory.write_pj),             kEnergy, kOfMemory, {&kLocal.words, &kLocal.width}, LOCAL "write_dynamic_energy"},
    {"local_memory.static_power",       AT(local_memory.static_mw),            kPower, kOfMemory, {&kLocal.leakage}, LOCAL "static_power"},
    {"local_memory.banks",              AT(local_memory.banks),                kCount},
    {"local_memory.latency",            AT(local_memory.latency_ns),           kTime, kOfMemory},
    {"local_memory.port_area",          AT(local_memory.port_mm2),             kArea, kOfMemory, {&kLocal.bandwidth, &kLocal.latency}},

    {"cluster.cores",                   AT(cluster_cores),                     {Plain, 0, limits::kCores}, kCapacity | kCharged},
    {"cluster_memory.bytes",            AT(cluster_memory.bytes),              kRoom, kCapacity | kCharged},
    {"cluster_memory.width",            AT(cluster_memory.width),              kWidth},
    {"cluster_memory.banks",            AT(cluster_memory.banks),              kCount},
    {"cluster_memory.period",           AT(cluster_memory.period_ns),          kPeriod, kOfMemory},
    {"cluster_memory.read_cycles",      AT(cluster_memory.read_cycles),        kCycles},
    {"cluster_memory.write_cycles",     AT(cluster_memory.write_cycles),       kCycles},
    {"cluster_memory.latency",          AT(cluster_memory.latency_ns),         kTime, kOfMemory},
    {"cluster_memory.read_energy",      AT(cluster_memory.read_pj),            kEnergy, kOfMemory, {&kCluster.words, &kCluster.width}},
    {"cluster_memory.write_energy",     AT(cluster_memory.write_pj),           kEnergy, kOfMemory, {&kCluster.words, &kCluster.width}},
    {"cluster_memory.static_power",     AT(cluster_memory.static_mw),          kPower, kOfMemory, {&kCluster.leakage}},
    {"cluster_memory.port_area",        AT(cluster_memory.port_mm2),           kArea, kOfMemory, {&kCluster.bandwidth, &kCluster.latency}},
    {"shared_memory.bytes",             AT(shared_memory.bytes),               kRoom, kCapacity | kCharged},
    {"shared_memory.width",             AT(shared_memory.width),               kWidth},
    {"shared_memory.banks",             AT(shared_memory.banks),               kCount},
    {"shared_memory.period",            AT(shared_memory.period_ns),           kPeriod, kOfMemory},
    {"shared_memory.read_cycles",       AT(shared_memory.read_cycles),         kCycles},
    {"shared_memory.write_cycles",      AT(shared_memory.write_cycles),        kCycles},
    {"shared_memory.latency",           AT(shared_memory.latency_ns),          kTime, kOfMemory},
    {"shared_memory.read_energy",       AT(shared_memory.read_pj),             kEnergy, kOfMemory, {&kShared.words, &kShared.width}},
    {"shared_memory.write_energy",      AT(shared_memory.write_pj),            kEnergy, kOfMemory, {&kShared.words, &kShared.width}},
    {"shared_memory.static_power",      AT(shared_memory.static_mw),           kPower, kOfMemory, {&kShared.leakage}},
    {"shared_memory.port_area",         AT(shared_memory.port_mm2),            kArea, kOfMemory, {&kShared.bandwidth, &kShared.latency}},

    {"global_memory.bytes",             AT(global_memory.bytes),               {Bytes, 0, 0x1p50}, kFree, {}, GLOBAL "memory_size"},
    {"global_memory.width",             AT(global_memory.width),               kWidth, kFree, {}, GLOBAL "data_width"},
    {"global_memory.period",            AT(global_memory.period_ns),           kPeriod, kFree, {}, GLOBAL "period"},
    {"global_memory.read_cycles",       AT(global_memory.read_cycles),         kCycles, kFree, {}, GLOBAL "read_latency_cycle"},
    {"global_memory.write_cycles",      AT(global_memory.write_cycles),        kCycles, kFree, {}, GLOBAL "write_latency_cycle"},
    {"global_memory.read_energy",       AT(global_memory.read_pj),             kEnergy, kFree, {&kGlobal.width}, GLOBAL "read_dynamic_energy"},
    {"global_memory.write_energy",      AT(global_memory.write_pj),            kEnergy, kFree, {&kGlobal.width}, GLOBAL "write_dynamic_energy"},
    {"global_memory.static_power",      AT(global_memory.static_mw),           kPower, kFree, {}, GLOBAL "static_power"},
    {"global_memory.banks",             AT(global_memory.banks),               kCount},
    {"global_memory.latency",           AT(global_memory.latency_ns),          kTime},

    {"resident.io",                     AT(resident.io),                       kSwitch, kEncoding | kCharged},
    {"resident.weights",                AT(resident.weights),                  kSwitch, kEncoding | kCharged},

    {"vector.width",                    AT(vector.width),                      kCount, kCharged, {}, CORE "vector_width"},
    {"vector.cycles",                   AT(vector.cycles),                     kCycles, kFree, {}, CORE "vector_latency_cycle"},
    {"vector.format",                   AT(vector.format),                     {}, kEncoding | kCharged},
    {"vector.function_steps",           AT(vector.function_steps),             {Plain, 1, 1024}},
    {"vector.alu_energy",               AT(vector.alu_pj),                     kEnergy, kOfLogic, {&kVectorWidth}, CORE "vector_alu_dynamic_energy"},
    {"vector.read_energy",              AT(vector.register_read_pj),           kEnergy, kOfLogic, {&kVectorWidth}, CORE "vector_reg_read_dynamic_energy"},
    {"vector.write_energy",             AT(vector.register_write_pj),          kEnergy, kOfLogic, {&kVectorWidth}, CORE "vector_reg_write_dynamic_energy"},
    {"vector.static_power",             AT(vector.static_mw),                  kPower, kOfLogic, {&kVectorWidth}, CORE "vector_alu_static_power"},

    {"network.rows",                    AT(network.rows),                      kCoreCount, kCharged},
    {"network.columns",                 AT(network.columns),                   kCoreCount, kCharged},
    {"network.bus_width",               AT(network.bus_width),                 kWidth, kFree, {}, "network_config.bus_width"},
    {"network.base_time",               AT(network.base_ns),                   kTime, kOfLogic},
    {"network.hop_time",                AT(network.hop_ns),                    kTime, kOfLogic},
    {"network.global_time",             AT(network.global_ns),                 kTime, kOfLogic},
    {"network.flit_energy",             AT(network.flit_pj),                   kEnergy, kOfMemory, {&kBusWidth}},
    {"network.hop_energy",              AT(network.hop_pj),                    kEnergy, kOfMemory, {&kBusWidth}},
    {"network.global_core",             AT(network.global_core),               {Plain, Network::kMiddleOfFirstRow, limits::kCores - 1}},
    {"network.multicast",               AT(network.multicast),                 kSwitch, kCapacity | kCharged},
    {"network.router_static_power",     AT(network.router_static_mw),          kPower, kOfLogic, {&kBusWidth}},
    {"network.data_share",              AT(network.data_share),                kShare},

    {"link.bandwidth",                  AT(link.bytes_per_ns),                 {Bandwidth, 1e-3, 1e9}},
    {"link.latency",                    AT(link.latency_ns),                   kTime},
    {"link.energy",                     AT(link.bit_pj),                       kEnergy},
    {"link.area",                       AT(link.mm2),                          kArea, kFree, {&kLinkBandwidth, &kLinkLatency}},
    {"global_memory.port_area",         AT(global_memory.port_mm2),            kArea, kFree, {&kGlobal.bandwidth, &kGlobal.latency}},

    {"rules.exact_mvmul_read",          AT(rules.exact_mvmul_read),            kSwitch, kCharged},
    {"rules.load_reply",                AT(rules.load_reply),                  kSwitch, kCharged},
    {"rules.write_after_write",         AT(rules.write_after_write),           kSwitch, kCharged},
    {"rules.exact_ranges",              AT(rules.exact_ranges),                kSwitch, kCharged},
    {"rules.round_up_passes",           AT(rules.round_up_passes),             kSwitch, kCharged},
    {"rules.one_element_results",       AT(rules.one_element_results),         kSwitch, kCharged},
    {"rules.whole_chip_static",         AT(rules.whole_chip_static),           kSwitch, kCharged},
    {"rules.scalar_load_waits",         AT(rules.scalar_load_waits),           kSwitch, kCharged},
    {"rules.pipelined_links",           AT(rules.pipelined_links),             kSwitch, kCharged},
    {"rules.link_contention",           AT(rules.link_contention),             kSwitch, kCharged},
    {"rules.packed_elements",           AT(rules.packed_elements),             kSwitch, kCharged},
    {"rules.skip_unused_lines",         AT(rules.skip_unused_lines),           kSwitch, kCharged},
    {"rules.fractional_cycles",         AT(rules.fractional_cycles),           kSwitch, kCharged},
    {"rules.number_formats",            AT(rules.number_formats),              kSwitch, kCharged},

    {"precision.activation",            AT(precision.activation),              kBits, kEncoding | kCharged},
    {"precision.weight",                AT(precision.weight),                  kBits, kEncoding | kCharged},
    {"precision.partial_sum",           AT(precision.partial_sum),             kBits, kEncoding | kCharged},
    {"precision.cache",                 AT(precision.cache),                   kSignedBits, kEncoding},

    {"device.differential",             AT(device.differential),               kSwitch, kEncoding | kCharged},
    {"device.sign_in_slices",           AT(device.sign_in_slices),             kSwitch, kEncoding},
    {"device.lossless_adc",             AT(device.lossless_adc),               kSwitch},
    {"device.calibrate_adc",            AT(device.calibrate_adc),              kSwitch},
    {"device.model",                    AT(device.model),                      {}},
    {"device.max_conductance",          AT(device.max_conductance_us),         {Microsiemens, 1e-6, 1e6}},
    {"device.on_off_ratio",             AT(device.on_off_ratio),               {Plain, 0, 1e15}},
    {"device.wire_resistance",          AT(device.wire_ohms),                  {Ohms, 0, 1e4}},
    {"device.row_resistance",           AT(device.row_ohms),                   {Ohms, 0, 1e4}},
    {"device.column_resistance",        AT(device.column_ohms),                {Ohms, 0, 1e4}},
    {"device.programming_noise",        AT(device.programming_noise),          {Plain, 0, 10}},
    {"device.read_noise",               AT(device.read_noise),                 {Plain, 0, 10}},
    {"device.dac_noise",                AT(device.dac_noise),                  {Plain, 0, 10}},
    {"device.adc_noise",                AT(device.adc_noise),                  {Plain, 0, 10}},
    {"device.die_spread",               AT(device.die_spread),                 kShare},
    {"device.stuck_off",                AT(device.stuck_off),                  kShare},
    {"device.stuck_on",                 AT(device.stuck_on),                   kShare},
    {"device.drift_exponent",           AT(device.drift_exponent),             kShare},
    {"device.drift_spread",             AT(device.drift_spread),               kShare},
    {"device.drift_time",               AT(device.drift_seconds),              {Seconds, 1, 1e12}, kCharged},
    {"device.drift_compensation",       AT(device.drift_compensation),         kSwitch},
    {"device.seed",                     AT(device.seed),                       {Plain, 0, 1e15}, kCharged},

    {"area.crossbar",                   AT(area.crossbar),                     kArea, kCharged | kOfCells, {&kCrossbarArea, &kCellBits, &kCellDevices, &kReadSpeed}},
    {"area.adc",                        AT(area.adc),                          kArea, kCharged | kOfConverter, {&kAdcArea, &kAdcRateArea}},
    {"area.dac",                        AT(area.dac),                          kArea, kCharged | kOfConverter, {&kDacArea, &kDacSpeed, &kDacLevels, &kReadSpeed}},
    {"area.sample_hold",                AT(area.sample_hold),                  kArea, kCharged | kOfConverter, {&kHoldSpeed, &kHeldValues}},
    {"area.shift_adder",                AT(area.shift_adder),                  kArea, kCharged | kOfLogic, {&kShiftAdders, &kCollectSpeed}},
    {"area.vector_lane",                AT(area.vector_lane),                  kArea, kCharged | kOfLogic, {&kVectorSpeed, &kFunctionUnits}},
    {"area.memory_kib",                 AT(area.memory_kib),                   kArea, kCharged | kOfMemory},
    {"area.router",                     AT(area.router),                       kArea, kCharged | kOfLogic, {&kRouterWidth, &kRouterSpeed}},
    {"area.adder",                      AT(area.adder),                        kArea, kCharged | kOfLogic, {&kTreeSpeed}},
    {"area.buffer_kib",                 AT(area.buffer_kib),                   kArea, kCharged | kOfMemory},
    {"area.stage_lane",                 AT(area.stage_lane),                   kArea, kCharged | kOfLogic, {&kStageSpeed}},
    {"area.duplex",                     AT(area.duplex),                       kArea, kCharged | kOfLogic, {&kRouterWidth}},
    {"area.multicast",                  AT(area.multicast),                    kArea, kCharged | kOfLogic, {&kRouterWidth}},
    {"area.bank",                       AT(area.bank),                         kArea, kCharged | kOfLogic},
    {"area.rob_entry",                  AT(area.rob_entry),                    kArea, kCharged | kOfLogic, {&kClock}},
    {"area.loops",                      AT(area.loops),                        kArea, kCharged | kOfLogic},
    {"area.other",                      AT(area.other),                        kArea, kCharged | kOfLogic},

    {"scaling.enabled",                 AT(scaling.enabled),                   kSwitch, kCharged},
    {"scaling.converters_follow_size",  AT(scaling.converters_follow_size),    kSwitch, kCharged},
    {"scaling.adc_time_exponent",       AT(scaling.adc_time_exponent),         kExponent, kCharged},
    {"scaling.adc_energy_per_bit",      AT(scaling.adc_energy_per_bit),        {Plain, 0, 8}, kCharged},
    {"scaling.adc_area_per_bit",        AT(scaling.adc_area_per_bit),          {Plain, 0, 8}, kCharged},
    {"scaling.dac_energy_per_bit",      AT(scaling.dac_energy_per_bit),        {Plain, 1, 8}, kCharged},
    {"scaling.dac_area_per_bit",        AT(scaling.dac_area_per_bit),          {Plain, 1, 8}, kCharged},
    {"scaling.memory_energy_exponent",  AT(scaling.memory_energy_exponent),    kExponent, kCharged},
    {"scaling.memory_static_exponent",  AT(scaling.memory_static_exponent),    kExponent, kCharged},
    {"scaling.width_exponent",          AT(scaling.width_exponent),            kExponent, kCharged},
    {"scaling.crossbar_time_exponent",  AT(scaling.crossbar_time_exponent),    kExponent, kCharged},
    {"scaling.crossbar_energy_exponent", AT(scaling.crossbar_energy_exponent),  kExponent, kCharged},
    {"scaling.crossbar_area_exponent",  AT(scaling.crossbar_area_exponent),    kExponent, kCharged},
    {"scaling.width_area_exponent",     AT(scaling.width_area_exponent),       kExponent, kCharged},
    {"scaling.speed_exponent",          AT(scaling.speed_exponent),            kExponent, kCharged},
    {"scaling.cell_exponent",           AT(scaling.cell_exponent),             kExponent, kCharged},
    {"scaling.adc_rate_area_exponent",  AT(scaling.adc_rate_area_exponent),    kExponent, kCharged},
    {"scaling.adc_rate_energy_exponent",AT(scaling.adc_rate_energy_exponent),  kExponent, kCharged},
    {"scaling.threshold",               AT(scaling.threshold),                 {Plain, 0, 0.7}, kCharged},
};
// clang-format on

#undef AT
#undef CORE
#undef ARRAY
#undef LOCAL
#undef GLOBAL

Json field_to_json(CellModel model) { return kCellModelNames[static_cast<size_t>(model)]; }
Json field_to_json(FloatFormat format) { return kFloatFormatNames[static_cast<size_t>(format)]; }
Json field_to_json(const Json& number) { return number; }

bool parse_switch(const std::string& text, std::string_view label) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "1" || word == "on" || word == "yes") return true;
  if (word == "false" || word == "0" || word == "off" || word == "no") return false;
  fail("'{}' must be true or false, not '{}'", label, text);
}

template <typename Choice>
Choice parse_choice(const std::string& text, std::span<const std::string_view> words, std::string_view label) {
  const std::vector<std::string> names(words.begin(), words.end());
  const auto found = std::ranges::find(names, lower_case(trim(text)));
  if (found == names.end())
    fail("'{}' is '{}', but must be one of {}{}", label, text, join(names, ", "), did_you_mean(text, names));
  return static_cast<Choice>(found - names.begin());
}

Chip with_other_value(const ChipKey& key, Chip chip) {
  constexpr double kSlightlyMore = 1.01;
  const ChipField field = key.field(chip);
  if (int64_t* const* count = std::get_if<int64_t*>(&field)) **count += 1;
  if (double* const* amount = std::get_if<double*>(&field)) **amount = **amount > 0 ? **amount * kSlightlyMore : 1;
  if (bool* const* flag = std::get_if<bool*>(&field)) **flag = !**flag;
  return chip;
}

}  // namespace

void KeyRange::check(double number, std::string_view label) const {
  if (!(number >= least && number <= most)) fail("'{}' is {}, but must be from {} to {}", label, number, least, most);
}

void assign_field(ChipField field, const KeyRange& range, const Json& value, std::string_view label) {
  constexpr size_t kLongestQuote = 60;
  const std::string text = value.is_string() ? value.as_string() : value.dump().substr(0, kLongestQuote);
  if (bool** flag = std::get_if<bool*>(&field)) {
    **flag = parse_switch(text, label);
    return;
  }
  if (CellModel** model = std::get_if<CellModel*>(&field)) {
    **model = parse_choice<CellModel>(text, kCellModelNames, label);
    return;
  }
  if (FloatFormat** format = std::get_if<FloatFormat*>(&field)) {
    **format = parse_choice<FloatFormat>(text, kFloatFormatNames, label);
    return;
  }
  const double number = parse_amount(text, range.quantity, std::string(label)).value();
  range.check(number, label);
  if (double** real = std::get_if<double*>(&field)) {
    **real = number;
  } else if (number == std::floor(number)) {
    *std::get<int64_t*>(field) = static_cast<int64_t>(number);
  } else {
    fail("'{}' must be a whole number, not '{}'", label, text);
  }
}

Json ChipKey::value(const Chip& chip) const {
  return std::visit([](const auto* stored) { return field_to_json(*stored); }, field(const_cast<Chip&>(chip)));
}

bool ChipKey::is_cost() const {
  return range.quantity == Picojoules || range.quantity == Milliwatts || range.quantity == Area;
}

std::vector<const Law*> ChipKey::laws() const {
  std::vector<const Law*> all(own_laws.begin(), std::ranges::find(own_laws, nullptr));
  if (!has(kOfLogic | kOfMemory | kOfConverter | kOfCells)) return all;
  const Fabric& fabric = has(kOfLogic) ? kLogic : has(kOfMemory) ? kMemory : has(kOfConverter) ? kConverter : kCell;
  if (range.quantity == Picojoules) {
    all.push_back(&fabric.energy);
  } else if (range.quantity == Milliwatts) {
    all.push_back(name.ends_with("static_power") ? &kLeakage : &fabric.power);
  } else {
    all.push_back(range.quantity == Area ? &fabric.area : &kDelay);
  }
  return all;
}

void ChipKey::scale(Chip& chip, const Chip& base) const {
  const ChipField place = field(chip);
  for (const Law* obeyed : laws()) {
    const auto factor = obeyed->factor;
    if (double* const* cost = std::get_if<double*>(&place)) {
      **cost *= factor(chip, base);
    } else {
      int64_t& count = *std::get<int64_t*>(place);
      count = std::max<int64_t>(std::llround(static_cast<double>(count) * factor(chip, base)), 1);
    }
  }
}

std::span<const ChipKey> chip_keys() { return kKeys; }

const ChipKey* find_chip_key(std::string_view name) {
  const auto* found = std::ranges::find(kKeys, name, &ChipKey::name);
  return found == std::end(kKeys) ? nullptr : found;
}

std::vector<std::string> costs_scaled_by(const ChipKey& size, const Chip& chip) {
  Chip other = with_other_value(size, chip);
  std::vector<std::string> costs;
  for (const ChipKey& key : kKeys) {
    const auto follows = [&](const Law* obeyed) { return obeyed->factor(other, chip) != 1; };
    const bool is_real = std::holds_alternative<double*>(key.field(other));
    if (is_real && key.value(chip).as_double() != 0 && std::ranges::any_of(key.laws(), follows))
      costs.emplace_back(key.name);
  }
  return costs;
}

bool costs_area(const ChipKey& size, const Chip& chip) {
  Chip other = with_other_value(size, chip);
  for (const ChipKey& key : kKeys) {
    if (key.range.quantity == Area && chip.scaling.enabled) key.scale(other, chip);
  }
  return other.area_mm2() != chip.area_mm2();
}

bool ChipKey::is_by_kind() const {
  // These lie in CoreParts beside their like, but describe what all kinds share.
  constexpr std::array kOfAllKinds = {"vector.format",   "precision.cache", "area.memory_kib", "area.router",
                                      "area.stage_lane", "area.multicast",  "area.duplex",     "area.other",
                                      "area.rob_entry",  "area.loops"};
  constexpr std::array kOwn = {"core.count",
                               "core.controller_static_power",
                               "core.other_static_power",
                               "crossbar.",
                               "line_buffer.",
                               "accumulator.",
                               "input_buffer.",
                               "dac.",
                               "sample_hold.",
                               "adc.",
                               "adder_tree.",
                               "shift_adder.",
                               "output_buffer.",
                               "scaler.",
                               "vector.",
                               "precision.",
                               "area."};
  const auto begins_name = [&](std::string_view start) { return name.starts_with(start); };
  return std::ranges::any_of(kOwn, begins_name) && std::ranges::none_of(kOfAllKinds, begins_name);
}

Chip Chip::with_adc_bits(int64_t bits) const {
  Chip changed = *this;
  changed.adc.bits = bits;
  for (const ChipKey& key : kKeys) {
    if (scaling.enabled && (key.name.starts_with("adc.") || key.name == "area.adc")) key.scale(changed, *this);
  }
  return changed;
}

}  // namespace pimcc
