// Ties the filters, the chart, the table and the details together.

const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const { devices, layout, kernels = [], columns = [], ranked = [], lines = [], times = [] } = data;
const ROWS_AT_ONCE = 100;
const state = { picked: null, shown: undefined, sort: null, rows: ROWS_AT_ONCE, matching: [], narrowed: null };
const trees = [];
const chart = new Chart(find("#chart"), { onHover: (own) => show(own ?? state.picked), onPick: pick });
const distinct = (values) => [...new Set(values)].filter(Boolean);

function show(kernel) {
  if (kernel === state.shown) return;
  state.shown = kernel;
  chart.highlight(kernel);
  trees.forEach((tree) => tree.highlight(kernel));
  find("#details").replaceChildren(
    ...(kernel ? detailsOf(kernel, columns) : overviewOf(ranked, kernels, pick)));
  markRow();
}

function markRow() {
  find("#kernels tr.shown")?.classList.remove("shown");
  find(`#kernels tr[data-kernel="${state.shown?.index}"]`)?.classList.add("shown");
}

// It stays shown when the pointer leaves. Its roofs are those of its device and its number of threads.
function pick(kernel) {
  state.picked = kernel ?? null;
  if (kernel?.point && !isInChart(kernel)) {
    chooseDevice(kernel.device);
    find("#threads").value = kernel.threads;
    drawChart();
  }
  show(state.picked);
}

function isInChart(kernel) {
  return kernel.device === find("#device").selectedIndex && kernel.threads === Number(find("#threads").value);
}

function chooseDevice(number) {
  const drawn = kernels.filter((kernel) => kernel.point && kernel.device === number);
  const teams = distinct([...devices[number].roofs, ...drawn].map((own) => own.threads)).sort((a, b) => a - b);
  const longest = drawn.reduce((a, b) => (b.point.seconds > a.point.seconds ? b : a), drawn[0]);
  find("#device").selectedIndex = number;
  find("#threads").replaceChildren(...teams.map((team) => new Option(team)));
  find("#threads").value = longest?.threads ?? teams.at(-1);
  find("#threads-label").hidden = !devices[number].teams;
}

function drawChart() {
  const [dtype, level] = [find("#dtype").value, find("#level").value];
  const threads = Number(find("#threads").value);
  const device = devices[find("#device").selectedIndex];
  const roofs = device.roofs.filter((roof) => roof.threads === threads &&
    (roof.dtype ? !dtype || roof.dtype === dtype : !level || roof.level === level));
  const points = state.matching
    .filter((kernel) => kernel.point && isInChart(kernel))
    .map((kernel) => ({
      ...kernel.point,
      kernel,
      spots: kernel.point.spots.filter((spot) => !level || spot[0] === level),
      from: !level || level === kernel.level ? kernel.point.from : null,
    }));
  chart.show(roofs, points, device.views[threads || 1][level] ?? device.views[1][""]);
  find("#legend").replaceChildren(...roofs.filter((roof) => roof.level).map((roof) => {
    const entry = element("span", {});
    drawMarker(draw(entry, "svg", { viewBox: "-6 -6 12 12" }), roof.level, 0, 0, 4.5, "spot");
    entry.append(roof.label);
    return entry;
  }));
  const undrawn = state.matching.filter((kernel) => !kernel.point).length;
  const elsewhere = state.matching.length - undrawn - points.length;
  find("#caption").textContent = [
    ...(device.above?.[threads] ?? []),
    points.length && "Size shows time, and small marks are a kernel's other levels.",
    points.some((point) => point.limit) && "The bar at a chosen kernel is the rate that its limiter allows.",
    points[0]?.projected && "Hollow points are projected at their least time.",
    data.changes && "Arrows come from the old result.",
    undrawn && `${undrawn} without a rate or bytes ${undrawn > 1 ? "are" : "is"} only in the table.`,
    elsewhere && `${elsewhere} ran on another ${devices.length > 1 ? "device or " : ""}number of threads.`,
    "Drag to pan. Once clicked, it zooms by the wheel, + and −; n and p go through the kernels.",
  ].filter(Boolean).join(" ");
}

function textsOf(kernel) {
  return [...kernel.cells, kernel.next ?? ""];
}

// What is unknown comes last, either way.
function sorted(list) {
  if (!state.sort) return list;
  const { column, sign } = state.sort;
  const { title } = columns[column];
  const isNumber = list.some((kernel) => title in kernel.keys);
  const order = new Intl.Collator("en", { numeric: true }).compare;
  return list
    .map((kernel) => [isNumber ? kernel.keys[title] : textsOf(kernel)[column], kernel])
    .sort(([a], [b]) =>
      a == null || b == null ? (a == null) - (b == null) : sign * (isNumber ? a - b : order(a, b)))
    .map(([, kernel]) => kernel);
}

function drawTable() {
  const rows = sorted(state.matching).slice(0, state.rows).map((kernel) => {
    const [name, ...rest] = textsOf(kernel);
    const first = element("button", { className: "plain", onfocus: () => show(kernel) }, name);
    const row = element("tr", { onclick: () => pick(kernel), onpointerenter: () => show(kernel) },
      ...[first, ...rest].map((content, i) => cellOf("td", columns[i], content)));
    row.dataset.kernel = kernel.index;
    return row;
  });
  find("#kernels tbody").replaceChildren(...rows);
  const { length } = state.matching;
  find("#count").textContent =
    `${rows.length} of ${length} shown` + (length < kernels.length ? `, from ${kernels.length}.` : ".");
  find("#more").hidden = rows.length === length;
  markRow();
}

function applyFilters() {
  const [dtype, level] = [find("#dtype").value, find("#level").value];
  const name = find("#name").value.trim().toLowerCase();
  state.matching = kernels.filter((kernel) =>
    (!dtype || kernel.dtype === dtype) &&
    (!level || kernel.level === level || kernel.point?.spots.some((spot) => spot[0] === level)) &&
    (!state.narrowed || state.narrowed.has(kernel)) &&
    kernel.words.includes(name));
  state.rows = ROWS_AT_ONCE;
  drawChart();
  drawTable();
  pick(state.matching.includes(state.picked) ? state.picked : null);
}

// Leaves only these kernels in the chart and the table. With none, it leaves all.
function narrow(description, chosen) {
  state.narrowed = chosen ? new Set(chosen) : null;
  find("#narrowed").hidden = !chosen;
  find("#narrowed").textContent = `Only: ${description} ✕`;
  const drawn = chosen?.filter((kernel) => kernel.point) ?? [];
  if (drawn.length && !drawn.some(isInChart)) pick(drawn[0]);
  state.picked = chosen?.length === 1 ? chosen[0] : null;
  applyFilters();
}

function addViews() {
  const reveal = (kernel) => {
    pick(kernel);
    find("#details").scrollIntoView({ block: "nearest" });
  };
  times.forEach((time, device) => {
    const own = kernels.filter((kernel) => kernel.device === device);
    if (time.limiters.length || time.lines.length) find("#summary").append(limitersOf(time, own, narrow));
    if (time.timeline) find("#timelines").append(timelineOf(time));
    for (const { title, nodes } of time.trees) {
      const onChoose = (node) => narrow(node.name, [...node.all].map((index) => kernels[index]));
      trees.push(new Tree(`${titleOf(title, time)}, with inclusive time`, nodes, onChoose));
    }
  });
  if (data.columns) find("#summary").append(bestStepsOf(ranked, kernels, reveal));
  find("#summary").append(...times.filter((time) => time.scaling.length).map(scalingOf));
  find("#trees").append(...trees.map((tree) => tree.element));
  find("#narrowed").onclick = () => narrow();
}

function addHeaders() {
  const cells = columns.map((column, i) => {
    const onclick = () => {
      const first = kernels.some((kernel) => column.title in kernel.keys) ? -1 : 1;
      state.sort = { column: i, sign: state.sort?.column === i ? -state.sort.sign : first };
      cells.forEach((cell) => cell.removeAttribute("aria-sort"));
      cells[i].setAttribute("aria-sort", state.sort.sign > 0 ? "ascending" : "descending");
      drawTable();
    };
    return cellOf("th", column, element("button", { className: "plain", onclick }, column.title));
  });
  find("#kernels thead").append(element("tr", {}, ...cells));
}

function addControls() {
  for (const key of ["dtype", "level"]) {
    const values = distinct([...devices.flatMap((own) => own.roofs), ...kernels].map((own) => own[key]));
    find(`#${key}`).append(new Option("all", ""), ...values.map((value) => new Option(value)));
    find(`#${key}`).onchange = applyFilters;
  }
  find("#device").append(...devices.map((own) => new Option(own.name)));
  find("#device-label").hidden = devices.length === 1;
  find("#device").onchange = () => {
    chooseDevice(find("#device").selectedIndex);
    drawChart();
  };
  chooseDevice(kernels.find((kernel) => kernel.point)?.device ?? 0);
  find("#threads").onchange = drawChart;
  find("#name").oninput = applyFilters;
  find("#zoom-in").onclick = () => chart.zoom(1.5);
  find("#zoom-out").onclick = () => chart.zoom(1 / 1.5);
  find("#zoom-reset").onclick = () => chart.fit();
  find("#widen").onclick = () => {
    find("#widen").ariaPressed = find("#top").classList.toggle("wide");
  };
  find("#more").onclick = () => {
    state.rows *= 2;
    drawTable();
  };
  find("#download").onclick = () => {
    const lines = [data.csv, ...sorted(state.matching).map((kernel) => kernel.csv)];
    const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    element("a", { href, download: "roofline.csv" }).click();
  };
  find("#kernels tbody").onpointerleave = () => show(state.picked);
  document.addEventListener("keydown", (event) => event.key === "Escape" && pick(null));
  const dark = matchMedia("(prefers-color-scheme: dark)");
  dark.onchange = () => document.documentElement.classList.toggle("dark", dark.matches);
  dark.onchange();
  find("#theme").onclick = () => document.documentElement.classList.toggle("dark");
}

kernels.forEach((kernel, index) =>
  Object.assign(kernel, { index, words: `${kernel.name}\n${kernel.file}`.toLowerCase() }));
find("#lines").append(...lines.map((line) => element("p", {}, line)));
find("#figures .scrolls").append(...devices.flatMap((own) =>
  [...(devices.length > 1 ? [element("h3", {}, own.name)] : []), tableOf(own.figures)]));
for (const name of ["changes", "ranks", "transfers"].filter((own) => data[own])) {
  find(`#${name}`).hidden = false;
  find(`#${name} .scrolls`).append(tableOf(data[name]));
}
if (!data.columns) {
  for (const selector of ["#kernels", "#details", "#name-label", "#widen"]) find(selector).hidden = true;
  find("#top").className = "alone";
  find("#figures").open = true;
}
addViews();
addHeaders();
addControls();
applyFilters();
