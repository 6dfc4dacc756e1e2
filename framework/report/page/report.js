// The heading, the list of cases with its filters, and the runs. Cases arrive worst first.

const FIRST_ROWS = 50;
const MORE_ROWS = 250;

function showHeading(runs, cases) {
  const run = runs.at(-1);
  const tone = cases.every((result) => result.ungated) ? "measured" : "pass";
  fill(byId("status"), { "data-tone": run.failed ? "regressed" : tone }, [run.status]);
  document.title = `perfgate: ${run.status}`;
  const environments = [...new Set(cases.map((result) => result.environment).filter(Boolean))];
  fill(byId("context"), { title: run.command ?? "" }, [[
    formatDate(run.started),
    run.commit && `commit ${run.commit.slice(0, 12)}${run.dirty ? ", with changes" : ""}`,
    environments.length > 2 ? `${environments.length} environments` : environments.join(", "),
    run.version && `perfgate ${run.version}`,
    runs.length > 1 && `the latest of ${runs.length} runs`,
  ].filter(Boolean).join(" \u00b7 ")]);
}

function oldAndNew(metric) {
  const [old, now] = [metric.baseline, metric.current].map((value) =>
    value != null && formatValue(value, metric.unit));
  return [old && old !== now && html("span", { class: "muted" }, `${old} \u2192 `), now];
}

// A change is coloured only where it decided something.
function change(metric) {
  const decided = ["regressed", "improved", "inconclusive"].includes(metricTone(metric));
  return html("span", { class: decided ? "toned" : "", "data-tone": metricTone(metric) },
    formatChange(metric.ratio));
}

function remark(result) {
  const failed = result.metrics.filter((metric) => metricTone(metric) === "regressed");
  const rates = result.metrics.filter((metric) => metric.unit.endsWith("/s"))
    .map((metric) => formatValue(metric.current, metric.unit)).join(", ");
  return result.message ??
    (failed.length > 0
      ? [failed[0].name, result.cause[0]].filter(Boolean).join(": ")
      : result.advisory ? `time is advisory: ${result.advisory}` : result.change ?? rates);
}

function caseRow(result, runs) {
  const times = ["time", "mean_time"].map((name) => findMetric(result, name));
  const time = times.find((metric) => metric && metricTone(metric) === "regressed") ?? times[0];
  const memory = findMetric(result, "peak_memory");
  const named = result.name.startsWith(result.test) ? result.test : result.name;
  const row = html("details", { "data-tone": result.fails ? "regressed" : result.outcome },
    html("summary", { class: "row" },
      html("span", { class: "toned" }, result.outcome),
      html("div", {},
        html("div", { class: "clipped name", title: result.name },
          named, html("span", { class: "muted" }, result.name.slice(named.length))),
        html("div", { class: "clipped remark" }, remark(result))),
      html("span", { class: "trend" }, sparkline(result, runs.length)),
      html("span", { class: "number" }, time && oldAndNew(time)),
      html("span", { class: "number" }, time?.ratio != null && change(time)),
      html("span", {}, intervalMark(time)),
      html("span", { class: "number" },
        memory?.ratio != null && memory.ratio !== 1 && [change(memory), " "],
        memory && formatValue(memory.current, memory.unit))));
  // Details are built on demand, which keeps thousands of cases quick.
  row.firstChild.addEventListener(
    "click", () => row.append(caseDetail(result, runs)), { once: true });
  return row;
}

function showCases(runs, cases) {
  const chosen = new Set();
  const filter = pagedList({
    items: cases, first: FIRST_ROWS, more: MORE_ROWS,
    draw: (result) => caseRow(result, runs),
    textOf: (result) =>
      [result.name, result.message, result.binary, result.environment, ...result.cause].join("\n"),
    keep: (result) => chosen.size === 0 || chosen.has(result.outcome),
  });
  for (const [outcome, members] of groupBy(cases, (result) => result.outcome)) {
    const button = html("button", { type: "button", "data-tone": outcome, "aria-pressed": false },
      html("span", { class: "toned" }, members.length), " ", outcome);
    button.addEventListener("click", () => {
      if (!chosen.delete(outcome)) {
        chosen.add(outcome);
      }
      button.setAttribute("aria-pressed", chosen.has(outcome));
      filter();
    });
    byId("outcomes").append(button);
  }
  byId("list").classList.toggle("with-trends", runs.length > 1);
  if (cases[0].fails) {
    byId("rows").querySelector("summary").click();
  }
}

function showRuns(runs) {
  const rows = runs.map((run, index) => ({
    tone: run.failed ? "regressed" : "pass",
    cells: [index + 1, formatDate(run.started), html("code", {}, run.commit?.slice(0, 12)),
      html("span", { class: "toned" }, run.failed ? "failed" : "passed"), run.totals],
  }));
  byId("run-table").append(
    table([["Run"], ["Started"], ["Commit"], ["Outcome"], ["Cases"]], rows.reverse()));
  byId("runs").hidden = runs.length < 2;
}

function showReport({ runs, cases }) {
  showHeading(runs, cases);
  showCases(runs, cases);
  showOverhead(cases);
  showScaling(cases);
  showRuns(runs);
  const sections = [["overhead", "Overhead"], ["scaling", "Scaling"], ["runs", "Runs"]];
  fill(byId("sections"), {}, sections.map(([id, name]) =>
    !byId(id).hidden && html("a", { href: `#${id}` }, name)));
}

showReport(JSON.parse(byId("data").textContent));
