// The scaling stage: sum x factor, rounded to the nearest whole number with ties to the even one, and saturated.
// The factor is a finite float32, so this is one integer product and one shift.
module pim_scaler #(
    parameter int SUM_BITS = 24,
    parameter int SCALED_BITS = 16
) (
    input  logic signed [SUM_BITS-1:0]    sum,
    input  logic        [31:0]            factor,
    output logic signed [SCALED_BITS-1:0] scaled
);
  localparam int MANTISSA_BITS = 24;
  localparam int PRODUCT_BITS = SUM_BITS + MANTISSA_BITS;
  // A float32 is its mantissa, as a whole number, times 2^(exponent - WHOLE_EXPONENT).
  localparam int WHOLE_EXPONENT = 150;
  // Whole numbers use at most 24 bits, and one bit still gives -1, 0 and 1.
  localparam int USED_BITS = SCALED_BITS > 24 ? 24 : SCALED_BITS < 2 ? 2 : SCALED_BITS;
  localparam int LARGEST = 2 ** (USED_BITS - 1) - 1;

  wire [7:0] exponent = factor[30:23];
  wire [MANTISSA_BITS-1:0] mantissa = {exponent != 0, factor[22:0]};
  wire is_negative = sum[SUM_BITS-1] ^ factor[31];
  wire [SUM_BITS-1:0] magnitude = sum[SUM_BITS-1] ? -sum : sum;
  wire [PRODUCT_BITS-1:0] product = magnitude * mantissa;

  // From WHOLE_EXPONENT up, any product but 0 saturates even without a shift to the left.
  wire [7:0] shift = exponent >= WHOLE_EXPONENT ? 0 : WHOLE_EXPONENT - (exponent == 0 ? 1 : exponent);
  wire [PRODUCT_BITS-1:0] whole = product >> shift;
  wire [PRODUCT_BITS:0] in_halves = {product, 1'b0} >> shift;
  wire has_half = in_halves[0];
  wire has_more = (in_halves << shift) != {product, 1'b0};
  wire [PRODUCT_BITS-1:0] rounded = whole + (has_half && (has_more || whole[0]));

  wire [SCALED_BITS-1:0] saturated = rounded > LARGEST ? LARGEST : rounded;
  assign scaled = is_negative ? -saturated : saturated;
endmodule
