// The half of page_test.cpp that runs in the browser, after the page's own scripts.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const textsOf = (selector, root) => all(selector, root).map((element) => element.textContent);
const numbersOf = (selector, attribute, root) =>
  all(selector, root).map((element) => Math.round(element.getAttribute(attribute)));

function expectEqual(found, wanted) {
  if (JSON.stringify(found) !== JSON.stringify(wanted)) {
    throw new Error(`found ${JSON.stringify(found)}, wanted ${JSON.stringify(wanted)}`);
  }
}

function search(text) {
  byId("search").value = text;
  byId("search").dispatchEvent(new Event("input"));
}

function checkLongList() {
  expectEqual(textsOf("#status"), ["failed with a regression"]);
  expectEqual(textsOf("#outcomes button"), ["1 regressed", "1 inconclusive", "1998 pass"]);
  expectEqual(textsOf(".name").slice(0, 3), ["Linear.Step", "Noisy.Step", "Fine.Step/0"]);
  expectEqual([byId("overhead").hidden, byId("runs").hidden], [true, true]);
  // What keeps it quick: few elements, however many cases.
  expectEqual(all("*").length < 2000, true);
  byId("more").click();
  expectEqual(textsOf("#shown"), ["Showing 300 of 2000"]);

  search("FINE /1997");
  expectEqual(textsOf(".name"), ["Fine.Step/1997"]);
  search("aten::clone");
  expectEqual(textsOf(".name"), ["Linear.Step"]);
  search("");
  const [regressed, inconclusive] = all("#outcomes button");
  inconclusive.click();
  regressed.click();
  expectEqual(textsOf(".name"), ["Linear.Step", "Noisy.Step"]);
  regressed.click();
  expectEqual([textsOf(".name"), byId("more").hidden], [["Noisy.Step"], true]);
}

function checkDrawings() {
  const [row] = all("details[open]");
  // +25% [+20%, +30%] at a threshold of 10%: 2 and 2.5 thresholds out, and then off the scale.
  const [[zero], [limit]] =
    [".axis", ".limit"].map((line) => numbersOf(`.interval ${line}`, "x1", row));
  expectEqual(numbersOf(".interval rect", "x", row), [zero + 2 * (limit - zero)]);
  expectEqual(numbersOf(".interval circle", "cx", row), [zero + 2.5 * (limit - zero)]);
  expectEqual(textsOf(".distribution circle", row),
    ["1.9 ms", "2 ms", "2.1 ms", "2.4 ms", "2.6 ms"]);
  const dots = numbersOf(".distribution circle", "cx", row);
  expectEqual(dots.every((x, index) => index === 0 || x > dots[index - 1]), true);
  expectEqual(textsOf(".operators td", row), ["aten::clone [8]", "0", "1", "+1"]);
  expectEqual(textsOf(".command", row), ["perfgate check layers", "perfgate record layers"]);

  expectEqual(textsOf(".trends circle", row),
    ["2030-01-01 00:00 UTC, pass: 2 ms", "2030-01-01 00:00 UTC, regressed: 2.5 ms"]);
  expectEqual(textsOf("#run-table .toned"), ["failed", "passed"]);
  expectEqual(all(".sparkline").length, 1);

  const [time, memory] = all("#overhead .chart");
  expectEqual([byId("overhead").hidden, all("polyline", time).length], [false, 2]);
  expectEqual(textsOf("circle", time),
    ["gsm_conv, batch 16: 2\u00d7", "gsm_conv, batch 64: 3\u00d7",
     "gsm_linear, batch 16: 1.5\u00d7"]);
  expectEqual(textsOf("circle", memory)[1], "gsm_conv, batch 64: 64\u00d7");
  const [two, three, oneAndAHalf] = numbersOf("circle", "cy", time);
  expectEqual(three < two && two < oneAndAHalf, true);
}

function checkScaling() {
  expectEqual([byId("scaling").hidden, all("#family option").length], [false, 1]);
  expectEqual(textsOf("#scaling h3"),
    ["Time grows as rows to the power of 1.00 before, and 2.00 now"]);
  expectEqual(textsOf("#scaling circle").at(-1), "now, rows 40: 160 \u00b5s");
  expectEqual([all("img").length, textsOf(".remark")[0]], [0, "2 M items/s"]);
}

function checkAwkwardText() {
  all("details:not([open]) summary").forEach((summary) => summary.click());
  expectEqual(all(".detail").length, 2);
  expectEqual([all("img").length, all("script").length], [0, 3]);
  for (const place of [".name", ".operators code", ".command", "#context", "#step", ".flame div div"]) {
    expectEqual([place, textsOf(place)[0].includes("<img src=x onerror=")], [place, true]);
  }
  expectEqual(byId("cases").textContent.includes("\x1b"), false);
  const [red] = getComputedStyle(document.body).backgroundColor.match(/\d+/);
  expectEqual(red < 64, true);
}

function checkFlameGraph() {
  const boxes = () => all(".flame button");
  expectEqual(boxes().map((box) => [box.title, box.dataset.tone]).slice(2), [
    ["fold: 500 \u00b5s \u2192 1.5 ms", "regressed"], ["split: 1 ms \u2192 500 \u00b5s", "improved"]]);
  const [whole, , fold, split] = boxes().map((box) => box.getBoundingClientRect());
  expectEqual([fold, split].map((box) => Math.round((100 * box.width) / whole.width)), [60, 40]);
  expectEqual([fold.top === split.top, fold.top > whole.top], [true, true]);
  const colours = boxes().map((box) => getComputedStyle(box).backgroundColor);
  expectEqual(colours[1] !== colours[2] && colours[2] !== colours[3], true);
  boxes()[2].click();
  expectEqual(boxes().length, 1);
  boxes()[0].click();
  expectEqual(boxes().length, 4);
}

function checkHistory() {
  expectEqual(textsOf("#shown"), ["Showing 20 of 31"]);
  const [changed] = all(".case");
  const [memory, time] = all(".chart", changed);
  expectEqual([all("circle", memory).length, all("circle", time).length], [40, 39]);
  expectEqual(textsOf(".step", changed), ["peak_memory +100.0%, 1 KiB \u2192 2 KiB"]);
  expectEqual(numbersOf(".step", "x1", memory), [numbersOf("circle", "cx", memory)[30]]);
  expectEqual([all(".drift", time).length, all(".accepted", memory).length], [1, 1]);
  expectEqual([all("img").length, all("script").length], [0, 3]);
  for (const place of ["h2", "circle", ".accepted", ".command", ".block p", "#context"]) {
    expectEqual([place, textsOf(place)[0].includes("<img src=x onerror=")], [place, true]);
  }
  search("steady /29");
  expectEqual(textsOf("h2"), ["Steady.Step/29"]);
}

// Replaces the page with the outcome.
function runCheck(check) {
  let outcome = "all held";
  try {
    check();
    expectEqual(all("[src], [href]:not([href^='#'])").length, 0);
    expectEqual(byId("cases").parentNode.innerHTML.match(/NaN|undefined|Infinity/), null);
  } catch (error) {
    outcome = error.stack;
  }
  document.head.remove();
  document.body.replaceWith(html("body", {}, outcome));
}
