// The differential flame graph. Callers are above what they call. A box is as wide as its longer
// time, and the share of it that was gained or lost sets its colour.

function flameTree(boxes) {
  const open = [{ name: "the whole step", baseline: 0, current: 0, below: [] }];
  for (const box of boxes) {
    open.length = Math.min(box.depth + 1, open.length);
    const node = { ...box, below: [] };
    open.at(-1).below.push(node);
    open.push(node);
  }
  const [root] = open;
  for (const key of ["baseline", "current"]) {
    root[key] = root.below.reduce((sum, node) => sum + node[key], 0);
  }
  const measure = (node) => (node.size = Math.max(node.baseline, node.current,
    node.below.reduce((sum, one) => sum + measure(one), 0)));
  measure(root);
  return root;
}

function flameGraph(boxes) {
  if (!boxes?.length) {
    return null;
  }
  const root = flameTree(boxes);
  const graph = html("div", { class: "flame" });
  const draw = (node, width, zoomOut) => {
    const longer = Math.max(node.baseline, node.current);
    const change = longer > 0 ? (node.current - node.baseline) / longer : 0;
    const times = `${formatValue(node.baseline, "ns")} \u2192 ${formatValue(node.current, "ns")}`;
    const box = html("button", {
      type: "button", class: "clipped", title: `${node.name}: ${times}`,
      "data-tone": change > 0 ? "regressed" : "improved",
      style: `--strength: ${Math.round(Math.min(Math.abs(change) * 120, 60))}%`,
    }, node.name, " ", html("span", { class: "muted" }, times));
    box.addEventListener("click", () => show(zoomOut ? root : node));
    return html("div", { style: `width: ${width}%` }, box,
      html("div", {}, node.below.filter((one) => one.size > 0)
        .map((one) => draw(one, (100 * one.size) / node.size, false))));
  };
  const show = (node) => graph.replaceChildren(draw(node, 100, true));
  show(root);
  return graph;
}
