// Builds the panel beside the chart, and plain tables.

// Strings among the children become text nodes, so that no name is ever read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function cellOf(tag, column, content) {
  return element(tag, { className: column.right ? "right" : "" }, content);
}

function tableOf({ columns, rows }) {
  const head = element("tr", {}, ...columns.map((column) => cellOf("th", column, column.title)));
  const body = rows.map((row) =>
    element("tr", {}, ...row.map((text, i) => cellOf("td", columns[i], text))));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

function stepOf({ text, saving }, ...before) {
  const after = saving ? ` Saves ${saving}.` : "";
  return element("li", {}, ...before, `${text}.`, element("span", { className: "faint" }, after));
}

function rankedStepOf(step, kernels, onPick) {
  const kernel = kernels[step.kernel];
  if (!kernel) return stepOf(step);
  const onclick = () => onPick(kernel);
  return stepOf(step, element("button", { className: "plain", onclick }, kernel.cells[0]), " ");
}

function overviewOf(ranked, kernels, onPick) {
  const steps = ranked.map((step) => rankedStepOf(step, kernels, onPick));
  return [
    element("h2", {}, "What would help"),
    steps.length ? element("ol", {}, ...steps) : element("p", {}, "No step is known."),
    element("p", { className: "faint" }, "Point at a kernel for its source, counts and advice."),
  ];
}

// A bar is [label, length, text, kind]. With `mark`, a line crosses each at that length.
function barsOf(bars, { whole = Math.max(...bars.map((bar) => bar[1])), mark, onPick } = {}) {
  const percent = (length) => `${Math.min(100, (100 * length) / whole)}%`;
  const rows = bars.map(([label, length, text, kind]) => {
    const fill = element("span", { className: "fill" });
    Object.assign(fill.style, { width: percent(length), background: `var(--${kind})` });
    const track = element("span", { className: "track" }, fill);
    if (mark) track.append(element("span", { className: "mark", style: `left: ${percent(mark)}` }));
    const onclick = onPick?.(label);
    const name = onclick ? element("button", { className: "plain", onclick }, label) : label;
    return element("div", { className: "bar" }, element("span", {}, name), track, element("span", {}, text));
  });
  return element("div", { className: "bars" }, ...rows);
}

// On one scale, with the measured time as a line across all.
function timeBarsOf({ measured, roofs, causes }) {
  const whole = Math.max(measured?.[1] ?? 0, ...[...roofs, ...causes].map((bar) => bar[1]));
  const groups = [
    ["Time", measured ? [measured] : []],
    ["Least time, by each roof", roofs],
    ["Time of each cause alone", causes],
  ];
  return groups.flatMap(([title, bars]) =>
    section(title, bars, barsOf(bars, { whole, mark: measured?.[1] })));
}

function section(title, items, node) {
  return items.length ? [element("h3", {}, title), node] : [];
}

function factsOf(rows, className) {
  return element("table", { className }, ...rows.map((row) =>
    element("tr", {}, ...row.map((text) => element("td", {}, text)))));
}

function detailsOf(kernel, columns) {
  const standing = kernel.cells
    .map((text, i) => `${columns[i].title} ${text}`)
    .filter((_, i) => i > 1 && kernel.cells[i] && kernel.cells[i] !== "-");
  const notes = [...kernel.notes];
  if (kernel.ceiling && kernel.point) notes.push(`the dashed line is ${kernel.ceiling.label}`);
  const { scaling = [] } = kernel;
  return [
    element("h2", {}, kernel.name),
    element("p", { className: "faint" }, kernel.file),
    ...(kernel.limiter ? [element("p", { className: "verdict" }, `${kernel.limiter}.`)] : []),
    element("p", {}, standing.join(" · ")),
    element("div", { className: "times" }, ...timeBarsOf(kernel.bars)),
    ...section("How it runs", kernel.execution, factsOf(kernel.execution, "execution")),
    ...section("What would help", kernel.advice,
      element("ol", {}, ...kernel.advice.map((step) => stepOf(step)))),
    ...section("Projected on more cores", scaling, barsOf(scaling)),
    ...codeOf(kernel.source, "source"),
    ...codeOf(kernel.loop, "loop"),
    ...section("Notes", notes, element("ul", {}, ...notes.map((note) => element("li", {}, note)))),
    ...section("Counts, and their origins", kernel.facts, factsOf(kernel.facts, "counts")),
  ];
}
