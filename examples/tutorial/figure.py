"""Write table.csv and figure.png: latency against area, for several numbers of cores and of ADCs."""

import pimcc
from matplotlib.figure import Figure

table = pimcc.sweep("net.onnx", "paper.json", {"adc.count": [4, 256], "core.count": [9, 16, 36, 64]})
table["latency_us"] = table.latency_ns / 1000
columns = table[["adc.count", "core.count", "area_mm2", "latency_us", "pareto"]]
columns.to_csv("table.csv", index=False)
print(columns.round(1).to_string(index=False))

figure = Figure(figsize=(4.5, 3), layout="constrained")
axes = figure.subplots()
for count, rows in table.groupby("adc.count"):
    axes.plot(rows.area_mm2, rows.latency_us, "o-", label=f"{count} ADCs a crossbar")
axes.set(xlabel="area (mm²)", ylabel="latency (µs)", ylim=(0, None))
axes.legend()
figure.savefig("figure.png", dpi=130)
