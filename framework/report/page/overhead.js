// Time and memory over the twin's, against batch size: one line for each layer.

// Places a case that has a twin and a batch size. "Nightly/Layer.TrainStep/my_conv_batch64" is on
// the line "my_conv" of the chart "Nightly/Layer.TrainStep".
function overheadPoint(result) {
  const { batch, batch_size: batchSize, ...others } = result.params ?? {};
  const size = Number(batch ?? batchSize);
  const time = findMetric(result, "overhead");
  if (!result.twin || !time || !Number.isSafeInteger(size) || size < 1) {
    return [];
  }
  const test = result.test
    .replace(new RegExp(`[_/]?(batch(_size)?_?|bs_?|[_/])${size}(?!\\d)`, "i"), "")
    .replace(/\/\d+$/, "");
  const [, step, layer] = test.match(/^(.*)[/.](.+)$/s) ?? [null, "", test];
  const peak = findMetric(result, "peak_memory")?.current;
  return [{
    size,
    step: `${step} in ${result.binary} on ${result.environment}`,
    name: result.label ? `${layer} [${result.label}]` : layer,
    shapes: JSON.stringify(others),
    time: time.current,
    memory: peak / result.twin.peak_bytes,
  }];
}

function overheadCharts(points) {
  const sizes = [...new Set(points.map((point) => point.size))].sort((one, other) => one - other);
  const layers = [...groupBy(points, (point) => point.name + point.shapes).entries()]
    .sort(([one], [other]) => one.localeCompare(other));
  const chart = (title, key) => lineChart({
    title, unit: "times", reference: 1, height: 320, axisName: "batch size",
    ticks: sizes.map((size) => ({ x: Math.log2(size), text: size })),
    lines: layers.map(([, line], index) => ({
      name: line[0].name,
      // The golden angle keeps neighbours apart, however many there are.
      colour: `hsl(${(210 + index * 137.5) % 360} 65% var(--series))`,
      points: line.filter((point) => point[key] > 0 && point[key] < Infinity)
        .sort((one, other) => one.size - other.size)
        .map((point) =>
          ({ x: Math.log2(point.size), y: point[key], where: `batch ${point.size}` })),
    })),
  });
  return [chart("Time over the twin's", "time"), chart("Peak memory over the twin's", "memory")];
}

// Starts with the step that has the most overhead to show.
function showOverhead(cases) {
  const total = (points) => points.reduce((sum, point) => sum + point.time, 0);
  const steps = [...groupBy(cases.flatMap(overheadPoint), (point) => point.step)]
    .sort(([, one], [, other]) => total(other) - total(one));
  showChoice("overhead", "step", "overhead-charts", steps, overheadCharts);
}
