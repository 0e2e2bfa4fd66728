#!/bin/sh
# How few ADC bits can fashion_cnn bear, and what do they save? Plots accuracy and energy to OUTPUT_DIR/adc_bits.png.
# Needs pimcc on the path, or in PIMCC, and the packages dataset-fashion-mnist and python3-matplotlib.
# usage: run.sh OUTPUT_DIR
set -eu
here=$(dirname "$0")
/usr/bin/python3 "$here/export_data.py" "$1"
"${PIMCC:-pimcc}" sweep "$here/../fashion_cnn/model.onnx" -o "$1" --images "$1/images.npy" --labels "$1/labels.npy" \
  --effort 0 --limit 1000 --target mesh64 --core-count 4 --set precision.partial_sum=16 \
  --set rules.number_formats=false --vary device.differential=false,true --vary adc.bits=3..10
/usr/bin/python3 "$here/../sweeps/plot.py" "$1" "$1/adc_bits.png" device_accuracy energy_pj
