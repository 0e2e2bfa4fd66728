// An array that holds a matrix, and multiplies a vector by it: one bit of every input in each cycle, the highest first.
// Its column sums are exact, as those of a digital array or of a lossless ADC are.
module pim_array #(
    parameter int ROWS = 128,
    parameter int COLUMNS = 64,
    parameter int WEIGHT_BITS = 8,
    parameter int INPUT_BITS = 8,
    parameter bit SIGNED_INPUTS = 0,
    parameter int SUM_BITS = 24
) (
    input logic clock,

    // Stores a row of signed weights; column 0 is in the lowest bits.
    input logic                           write,
    input logic [$clog2(ROWS+1)-1:0]      write_row,
    input logic [COLUMNS*WEIGHT_BITS-1:0] write_weights,

    // Takes the inputs; row 0 is in the lowest bits. `done` rises INPUT_BITS cycles later.
    input  logic                       start,
    input  logic [ROWS*INPUT_BITS-1:0] inputs,
    output logic                       done,

    // The columns share one output, so that they can share one scaler.
    input  logic [$clog2(COLUMNS+1)-1:0] column,
    output logic signed [SUM_BITS-1:0]   sum
);
  logic [COLUMNS*WEIGHT_BITS-1:0] weights[ROWS];
  logic [ROWS*INPUT_BITS-1:0] held_inputs;
  logic [$clog2(INPUT_BITS+1)-1:0] bits_left;
  logic [COLUMNS*SUM_BITS-1:0] sums;

  // The sums after one more bit: each is doubled, and gains the weights of the rows whose input has that bit.
  function automatic logic [COLUMNS*SUM_BITS-1:0] accumulated(input int place);
    logic [COLUMNS*WEIGHT_BITS-1:0] row;
    logic signed [SUM_BITS-1:0] total[COLUMNS];
    logic is_sign_bit;
    is_sign_bit = SIGNED_INPUTS && place == INPUT_BITS - 1;
    for (int c = 0; c < COLUMNS; c++) total[c] = 0;
    for (int r = 0; r < ROWS; r++) begin
      if (held_inputs[r*INPUT_BITS+place]) begin
        row = weights[r];
        for (int c = 0; c < COLUMNS; c++) total[c] = total[c] + $signed(row[c*WEIGHT_BITS+:WEIGHT_BITS]);
      end
    end
    for (int c = 0; c < COLUMNS; c++)
      accumulated[c*SUM_BITS+:SUM_BITS] = (sums[c*SUM_BITS+:SUM_BITS] << 1) + (is_sign_bit ? -total[c] : total[c]);
  endfunction

  always_ff @(posedge clock) begin
    if (write) weights[write_row] <= write_weights;
    if (start) begin
      held_inputs <= inputs;
      bits_left <= INPUT_BITS;
      sums <= 0;
    end else if (!done) begin
      bits_left <= bits_left - 1;
      sums <= accumulated(bits_left - 1);
    end
  end

  assign done = bits_left == 0;
  assign sum = sums[column*SUM_BITS+:SUM_BITS];
endmodule
