// The one chart: lines over a few marked x values.

// Over a wide range, on a logarithmic scale.
function valueAxis(values, unit, top, bottom) {
  const [least, most] = extent(values);
  if (!(least > 0 && most / least > 5)) {
    const margin = (most - least) * 0.05 + most * 0.02;
    const range = [Math.max(least - margin, 0), most + margin];
    const whole = unit === "bytes" && most >= 1 ? 1024 ** Math.floor(Math.log2(most) / 10) : 1;
    return {
      y: linear(range, bottom, top),
      ticks: roundTicks(range.map((end) => end / whole), 6).map((tick) => tick * whole),
    };
  }
  const [low, high] = [Math.log10(least / 1.15), Math.log10(most * 1.15)];
  const ticks = [];
  for (let power = Math.floor(low); power <= Math.min(high, 308); power++) {
    ticks.push(...(high - low > 3 ? [1] : [1, 2, 5]).map((factor) => factor * 10 ** power));
  }
  const scale = linear([low, high], bottom, top);
  return {
    y: (value) => scale(Math.log10(value)),
    ticks: ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high),
  };
}

// Moves heights apart, within the bottom, until their labels do not overlap.
function spread(heights, bottom, gap) {
  const order = [...heights.keys()].sort((one, other) => heights[one] - heights[other]);
  const placed = [];
  let edge = -Infinity;
  for (const index of order) {
    edge = placed[index] = Math.max(heights[index], edge + gap);
  }
  edge = bottom + gap;
  for (const index of order.reverse()) {
    edge = placed[index] = Math.min(placed[index], edge - gap);
  }
  return placed;
}

// A line is {name, colour, points: [{x, y, where, tone}]}; one with a name is labelled at its end.
// `ticks` are {x, text}, in order. `reference` is a value to draw a line at.
// `marks(x, top, bottom)` gives what else is to be drawn.
function lineChart({ title, lines, ticks, axisName, unit, reference, height, marks, dots = true }) {
  lines = lines.filter((line) => line.points.length > 0);
  if (lines.length === 0) {
    return null;
  }
  const gap = 13;
  height = Math.max(height, lines.length * gap + 50);
  const [left, right, top, bottom] = [62, lines[0].name ? 450 : 570, 8, height - 34];
  const x = linear([ticks[0].x, ticks.at(-1).x], left + 14, right - 14);
  const values = lines.flatMap((line) => line.points.map((point) => point.y));
  const axis = valueAxis(reference == null ? values : [reference, ...values], unit, top, bottom);
  const ends = spread(lines.map((line) => axis.y(line.points.at(-1).y)), bottom, gap);
  const every = Math.ceil(ticks.length / (String(ticks[0].text).length > 5 ? 7 : 10));

  const drawLine = ({ name, colour, points }, index) => {
    const last = points.at(-1);
    return svg("g", { class: "mark", style: `--tone: ${colour}` },
      svg("polyline",
        { points: points.map((point) => `${x(point.x)},${axis.y(point.y)}`).join(" ") }),
      dots && points.map((point) =>
        svg("circle", { cx: x(point.x), cy: axis.y(point.y), r: 2.5,
                        ...(point.tone && { "data-tone": point.tone, class: "mark" }) },
          svg("title", {}, name && `${name}, `, `${point.where}: ${formatValue(point.y, unit)}`))),
      name && [
        svg("line", { x1: x(last.x), y1: axis.y(last.y), x2: right + 6, y2: ends[index],
                      "stroke-dasharray": "1 3" }),
        label(right + 9, ends[index] + 4, "start",
          `${formatValue(last.y, unit)} ${name.length > 17 ? `\u2026${name.slice(-16)}` : name}`),
      ]);
  };
  return html("div", {}, html("h3", {}, title),
    svg("svg", { viewBox: `0 0 600 ${height}`, class: "chart", role: "img", "aria-label": title },
      axis.ticks.map((tick) => [
        rule(left, axis.y(tick), right, axis.y(tick), "grid"),
        label(left - 6, axis.y(tick) + 4, "end", formatValue(tick, unit, 4)),
      ]),
      reference != null && rule(left, axis.y(reference), right, axis.y(reference), "axis"),
      ticks.map((tick, index) =>
        index % every === 0 && label(x(tick.x), bottom + 16, "middle", tick.text)),
      label((left + right) / 2, height - 3, "middle", axisName),
      marks?.(x, top, bottom),
      lines.map(drawLine)));
}

// Fills a section's menu with `groups`, which are [name, points], and draws the chosen one's charts.
function showChoice(section, menu, place, groups, chartsOf) {
  if (groups.length === 0) {
    return;
  }
  const choice = fill(byId(menu), {}, groups.map(([name]) => html("option", {}, name)));
  const draw = () =>
    byId(place).replaceChildren(...chartsOf(groups[choice.selectedIndex][1]).filter(Boolean));
  choice.addEventListener("change", draw);
  draw();
  byId(section).hidden = false;
}
