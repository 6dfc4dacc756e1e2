// Every case over commits, those with the latest changes first.

const PAGE_CASES = 20;
// Past this many, a run has no dot of its own.
const MOST_DOTS = 150;

const caseKey = (one) => JSON.stringify([one.case, one.binary, one.environment]);
const describeRun = (run) => `${run.commit.slice(0, 7)} ${run.subject}`;
const changeTone = (change) => (change.ratio > 1 ? "regressed" : "improved");

// A negative number repeats the value before it.
function unpack(packed) {
  const values = [];
  for (const value of packed) {
    for (let count = value < 0 ? -value : 1; count > 0; count--) {
      values.push(value < 0 ? values.at(-1) : value);
    }
  }
  return values;
}

function describeChange(change, unit) {
  return `${change.metric} ${formatChange(change.ratio)}, ` +
    `${formatValue(change.baseline, unit)} \u2192 ${formatValue(change.current, unit)}`;
}

function seriesChart(series, changes, runs) {
  const points = unpack(series.values).map((y, x) => ({ x, y, where: describeRun(runs[x]) }))
    .filter((point) => point.y != null);
  const marks = (x, top, bottom) => [
    changes.map((change) => {
      const title = svg("title", {}, describeChange(change, series.unit));
      const [from, to] = [x(change.from_run), x(change.run)];
      const tone = { "data-tone": changeTone(change) };
      return change.kind === "drift"
        ? svg("rect", { ...tone, class: "mark drift", x: from, y: top, width: to - from,
                        height: bottom - top }, title)
        : svg("line", { ...tone, class: "mark step", x1: to, x2: to, y1: top, y2: bottom }, title);
    }),
    series.accepted.map(({ run, reason }) =>
      svg("path", { class: "accepted", d: `M${x(run)},${bottom - 6}l5,5l-5,5l-5,-5z` },
        svg("title", {}, `accepted: ${reason}`))),
  ];
  return lineChart({
    title: series.metric, unit: series.unit, height: 170, axisName: "commit", marks,
    dots: points.length <= MOST_DOTS,
    ticks: runs.map((run, x) => ({ x, text: run.commit.slice(0, 7) })),
    lines: [{ colour: "var(--muted)", points }],
  });
}

function changeBlock(change, unit, runs) {
  return html("div", { class: "block", "data-tone": changeTone(change) },
    html("p", {}, html("span", { class: "toned" }, describeChange(change, unit)),
      change.kind === "drift" ? `, a drift from ${describeRun(runs[change.from_run])} to ` : ", at ",
      describeRun(runs[change.run])),
    change.reason && html("p", {}, `accepted: ${change.reason}`),
    change.bisect && html("code", { class: "command" }, change.bisect));
}

function casePanel(all, changes, runs) {
  const unitOf = (change) => all.find((series) => series.metric === change.metric).unit;
  return html("div", { class: "panel case" },
    html("h2", {}, all[0].case),
    html("p", { class: "muted" }, [all[0].binary, all[0].environment].filter(Boolean).join(" \u00b7 ")),
    html("div", { class: "charts" }, all.map((series) =>
      seriesChart(series, changes.filter((change) => change.metric === series.metric), runs))),
    changes.map((change) => changeBlock(change, unitOf(change), runs)));
}

function showHistory({ runs, series, changes }) {
  const byCase = groupBy(series, caseKey);
  const changesOf = groupBy(changes, caseKey);
  const keys = [...new Set([...changesOf.keys(), ...byCase.keys()])];
  fill(byId("context"), {}, [
    `${changes.length} change${changes.length === 1 ? "" : "s"} in ${keys.length} cases ` +
    `over ${runs.length} runs, up to ${describeRun(runs.at(-1))}`,
  ]);
  pagedList({
    items: keys, first: PAGE_CASES, more: PAGE_CASES,
    draw: (key) => casePanel(byCase.get(key), changesOf.get(key) ?? [], runs),
    textOf: (key) => JSON.parse(key).join("\n"),
  });
}

showHistory(JSON.parse(byId("data").textContent));
