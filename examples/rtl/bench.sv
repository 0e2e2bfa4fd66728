// Replays one row of products.json. replay.py gives its sizes as parameters, and its files as +weights=FILE and so on.
module bench;
  parameter int ROWS = 1;
  parameter int COLUMNS = 1;
  parameter int PRODUCTS = 1;
  parameter int REPLAYED = PRODUCTS;
  parameter int WEIGHT_BITS = 8;
  parameter int INPUT_BITS = 8;
  parameter int SIGNED_INPUTS = 0;
  parameter int SUM_BITS = 24;
  parameter int SCALED_BITS = 16;

  logic [WEIGHT_BITS-1:0] all_weights[0:ROWS*COLUMNS-1];
  logic [INPUT_BITS-1:0] all_inputs[0:PRODUCTS*ROWS-1];
  logic [31:0] factors[0:COLUMNS-1];
  logic signed [SUM_BITS-1:0] expected_sums[0:PRODUCTS*COLUMNS-1];
  logic signed [SCALED_BITS-1:0] expected_scaled[0:PRODUCTS*COLUMNS-1];

  logic clock = 0, write = 0, start = 0;
  logic [$clog2(ROWS+1)-1:0] write_row;
  logic [COLUMNS*WEIGHT_BITS-1:0] write_weights;
  logic [ROWS*INPUT_BITS-1:0] inputs;
  logic [$clog2(COLUMNS+1)-1:0] column;
  wire done;
  wire signed [SUM_BITS-1:0] sum;
  wire signed [SCALED_BITS-1:0] scaled;

  pim_array #(ROWS, COLUMNS, WEIGHT_BITS, INPUT_BITS, SIGNED_INPUTS, SUM_BITS) array (.*);
  pim_scaler #(SUM_BITS, SCALED_BITS) scaler (.sum, .factor(factors[column]), .scaled);

  task automatic tick;
    #1 clock = 1;
    #1 clock = 0;
  endtask

  task automatic read_files;
    string file;
    if ($value$plusargs("weights=%s", file)) $readmemh(file, all_weights);
    if ($value$plusargs("inputs=%s", file)) $readmemh(file, all_inputs);
    if ($value$plusargs("factors=%s", file)) $readmemh(file, factors);
    if ($value$plusargs("sums=%s", file)) $readmemh(file, expected_sums);
    if ($value$plusargs("scaled=%s", file)) $readmemh(file, expected_scaled);
  endtask

  task automatic store_weights;
    write = 1;
    for (int r = 0; r < ROWS; r++) begin
      write_row = r;
      for (int c = 0; c < COLUMNS; c++) write_weights[c*WEIGHT_BITS+:WEIGHT_BITS] = all_weights[r*COLUMNS+c];
      tick;
    end
    write = 0;
  endtask

  task automatic multiply(input int product);
    for (int r = 0; r < ROWS; r++) inputs[r*INPUT_BITS+:INPUT_BITS] = all_inputs[product*ROWS+r];
    start = 1;
    tick;
    start = 0;
    while (!done) tick;
  endtask

  // An unknown bit, as from a file that is too short, counts as a difference.
  task automatic check(input int product);
    for (int c = 0; c < COLUMNS; c++) begin
      column = c;
      #1;
      if ((sum == expected_sums[product*COLUMNS+c] && scaled == expected_scaled[product*COLUMNS+c]) !== 1'b1)
        $fatal(1, "product %0d, column %0d: the sum is %0d and scales to %0d, but the files have %0d and %0d", product,
               c, sum, scaled, expected_sums[product*COLUMNS+c], expected_scaled[product*COLUMNS+c]);
    end
  endtask

  initial begin
    read_files;
    store_weights;
    for (int product = 0; product < REPLAYED; product++) begin
      multiply(product);
      check(product);
    end
    $display("agrees");
    $finish;
  end
endmodule
