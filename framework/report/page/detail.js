// What a case shows once it is opened.

const block = (title, content) =>
  content && html("div", { class: "block" }, html("h3", {}, title), content);

function paragraphs(texts) {
  const present = texts.filter(Boolean);
  return present.length > 0 && present.map((text) => html("p", {}, text));
}

const command = (text) => text && html("code", { class: "command" }, text);

function operatorDiff(result) {
  if (!result.operators) {
    return null;
  }
  const rows = result.operators.map(({ name, baseline, current }) => ({
    tone: current > baseline ? "regressed" : "improved",
    cells: [html("code", {}, name), baseline, current,
      html("span", { class: "toned" },
        current > baseline ? "+" : "\u2212", Math.abs(current - baseline))],
  }));
  return [
    table([["Operator"], ["Baseline", "number"], ["Now", "number"], ["", "number"]], rows,
      { class: "operators" }),
    result.operators_left_out > 0 &&
      html("p", { class: "muted" }, `and ${result.operators_left_out} smaller changes`),
  ];
}

function metricTable(result) {
  const rows = result.metrics.map((metric) => {
    const value = (number) => number != null && formatValue(number, metric.unit);
    return {
      tone: result.ungated ? "advice" : metricTone(metric),
      cells: [
        html("span", { class: metricTone(metric) === "regressed" ? "toned" : "" }, metric.name),
        !result.ungated &&
          (metric.advice ? html("span", { class: "muted" }, "advice") : metric.verdict),
        value(metric.baseline),
        (metric.at_least ? "at least " : "") + value(metric.current),
        metric.ratio != null && formatChange(metric.ratio),
        html("span", { class: "muted" }, describeInterval(metric)),
        metric.threshold != null ? formatPercent(metric.threshold) : value(metric.limit),
      ],
    };
  });
  return rows.length > 0 && table(
    [["Metric"], ["Verdict"], ["Baseline", "number"], ["Now", "number"], ["Change", "number"],
     ["Interval"], ["Limit", "number"]], rows, { class: "metrics" });
}

function trendCharts(result, runs) {
  if (!(result.history?.length > 1)) {
    return null;
  }
  const chart = (title, key, unit) => lineChart({
    title, unit, height: 150, axisName: "run",
    ticks: runs.map((_, index) => ({ x: index, text: index + 1 })),
    lines: [{
      colour: "var(--muted)",
      points: result.history.filter((point) => point[key] != null).map((point) => ({
        x: point.run, y: point[key], tone: point.outcome,
        where: `${formatDate(runs[point.run].started)}, ${point.outcome}`,
      })),
    }],
  });
  return html("div", { class: "wide charts trends" },
    chart("Time by run", "time", "ns"), chart("Peak memory by run", "memory", "bytes"));
}

function describeMeasuring(result) {
  return [
    result.binary,
    result.environment,
    result.control && `control: ${result.control}`,
    result.processes > 0 && `${result.processes} process${result.processes > 1 ? "es" : ""}`,
    result.seconds > 0 && `${result.seconds.toFixed(1)} s`,
  ].filter(Boolean).join(" \u00b7 ");
}

function caseDetail(result, runs) {
  const time = findMetric(result, "time");
  const calls = findMetric(result, "calls");
  const { calibration } = result;
  const notes = [
    ...result.notes,
    result.advisory && `time is advisory: ${result.advisory}`,
    calls && `watched ${calls.current} calls; anything rarer may be missed`,
    result.change && `this case is ${result.change}`,
    time?.verdict === "inconclusive" && time.detectable != null &&
      `these measurements could have detected ${formatChange(1 + time.detectable)}`,
    calibration && `in ${calibration.runs} runs: ${calibration.false_alarms} false alarms, ` +
      `${calibration.inconclusive} inconclusive, ${calibration.caught} slowdowns caught ` +
      `and ${calibration.passed} let through`,
  ];
  return html("div", { class: "detail" },
    html("div", {},
      block("Message", paragraphs([result.message])),
      block("Cause", paragraphs(result.cause)),
      block("Operators that changed", operatorDiff(result)),
      result.metrics.map((metric) => block(
        `Distribution of ${metric.name}${result.ungated ? "" : ", a dot for each process"}`,
        distributionMark(metric))),
      block("Notes", paragraphs(notes))),
    html("div", {}, metricTable(result)),
    result.stacks && html("div", { class: "wide" },
      block("Time by function: red grew, blue shrank, and a click zooms",
        flameGraph(result.stacks))),
    trendCharts(result, runs),
    html("div", { class: "wide" },
      block("Reproduce", command(result.reproduce)),
      block(result.verdict === "regressed" ? "Accept" : "Record", command(result.record)),
      html("div", { class: "block muted" },
        html("p", {}, result.name), html("p", {}, describeMeasuring(result)))));
}
