// The answer on a program, as [value, remark], for its own page and for a comparison.

function fitOf({ chip, timing }) {
  const used = new Set(timing.cores.map((core) => Math.floor(core.core / (chip.cores / chip.chips))));
  const crossbars = sum(timing.cores.map((core) => core.crossbars));
  const manner = [used.size > 1 && `on ${used.size} chips`, timing.cell_writes > 0 && "by rewriting"].filter(Boolean);
  return [["Fits", ...manner].join(" "),
    `in ${formats.count(crossbars)} of ${counted(chip.crossbars, "crossbar")}, and ${formats.count(timing.cores.length)} of ${counted(chip.cores, "core")}`];
}

function accuracyOf({ measured }) {
  const digits = (value) => value.toPrecision(3);
  const against = (ideal, count, noun) => `against ${ideal} in float32, on ${counted(count, noun)}`;
  if (!isMissing(measured.device_accuracy)) {
    const basis = measured.labelled ? against(formats.share(measured.ideal_accuracy), measured.samples, "sample") : `agree with float32, of ${counted(measured.samples, "sample")}`;
    return [formats.share(measured.device_accuracy), basis];
  }
  if (!isMissing(measured.device_error)) return [`error ${digits(measured.device_error)}`, against(digits(measured.ideal_error), measured.samples, "sample")];
  if (!isMissing(measured.device_perplexity)) return [`perplexity ${digits(measured.device_perplexity)}`, against(digits(measured.ideal_perplexity), measured.tokens, "token")];
  if (!isMissing(measured.chip_signal_to_error_db)) return [`${measured.chip_signal_to_error_db.toFixed(1)} dB`, "of signal to error against float32, on the input of pimcc run"];
  if (!isMissing(measured.chip_agreement)) return [formats.share(measured.chip_agreement), "of float32's tokens are picked too, after the prompt of pimcc generate"];
  return ["not measured", "pimcc accuracy measures it, and keeps it with the program"];
}

function distanceOf({ timing, compiled }) {
  const bound = compiled.lower_bound_ns;
  return [shown(bound, () => `${(timing.latency_ns / bound).toFixed(1)}×`), shown(bound, () => `the bound of ${formats.time(bound)}`)];
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// Without the compiler's bounds, the critical path alone tells.
function limitOf({ timing, compiled }) {
  if (compiled.limit) return sentence(compiled.limit);
  const [cause, time] = Object.entries(timing.critical_by_cause_ns).reduce((a, b) => (b[1] > a[1] ? b : a));
  return shown(time, () => `${formats.share(time / timing.latency_ns)} of the critical path is ${spaced(cause)}.`);
}
