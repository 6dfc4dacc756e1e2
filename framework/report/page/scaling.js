// Time against the one numeric parameter in which some cases differ, with the fitted exponent.

// The cases of one TEST_P share what comes before the last slash. A label or a name that holds the
// parameter's value does not set a case apart.
function scalingPoints(result) {
  const time = findMetric(result, "time");
  return Object.entries(result.params ?? {}).flatMap(([key, text]) => {
    const size = Number(text);
    if (!(time?.current > 0 && size > 0 && size < Infinity)) {
      return [];
    }
    const blank = (name) => name.replace(/\d+(\.\d+)?/g, (found) => (found === text ? "*" : found));
    const test = blank(result.test.replace(/\/\d+$/, ""));
    const others = Object.entries(result.params).filter(([other]) => other !== key);
    const family = [
      test,
      result.label && `[${blank(result.label)}]`,
      others.length > 0 && `(${others.map((pair) => pair.join("=")).join(", ")})`,
      `by ${key}, in ${result.binary} on ${result.environment}`,
    ].filter(Boolean).join(" ");
    // A time from another environment is shown beside a case, but is not its past.
    return [{ family, key, size, now: time.current, before: time.threshold && time.baseline }];
  });
}

// The slope of log time on log size, by least squares.
function fitExponent(points) {
  const logs = points.map(({ x, y }) => [x, Math.log2(y)]);
  const sum = (term) => logs.reduce((total, pair) => total + term(pair), 0);
  const middle = sum(([x]) => x) / logs.length;
  return sum(([x, y]) => (x - middle) * y) / sum(([x]) => (x - middle) ** 2);
}

const countSizes = (points, key) => new Set(points.map((point) => point[key])).size;

function scalingChart(points) {
  const { key } = points[0];
  points.sort((one, other) => one.size - other.size);
  const lines = [["before", "var(--muted)"], ["now", "hsl(210 65% var(--series))"]]
    .map(([name, colour]) => ({
      name, colour,
      points: points.filter((point) => point[name] > 0).map((point) =>
        ({ x: Math.log2(point.size), y: point[name], where: `${key} ${point.size}` })),
    }))
    .filter((line) => countSizes(line.points, "x") > 1);
  const exponents = lines.map((line) => `${fitExponent(line.points).toFixed(2)} ${line.name}`);
  return lineChart({
    title: `Time grows as ${key} to the power of ${exponents.join(", and ")}`,
    unit: "ns", height: 320, axisName: key, lines,
    ticks: [...new Set(points.map((point) => point.size))]
      .map((size) => ({ x: Math.log2(size), text: size })),
  });
}

// Cases arrive worst first, so the first family has the worst.
function showScaling(cases) {
  const families = [...groupBy(cases.flatMap(scalingPoints), (point) => point.family)]
    .filter(([, points]) => countSizes(points, "size") > 1);
  showChoice("scaling", "family", "scaling-chart", families, (points) => [scalingChart(points)]);
}
