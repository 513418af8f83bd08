// Builds the views of a whole run: the summary, the trees and the timeline.

function titleOf(title, { label }) {
  return label ? `${title} (${label})` : title;
}

function panelOf(className, title, ...children) {
  return element("div", { className }, element("h2", {}, title), ...children);
}

// `onNarrow` gets a description and the kernels that it stands for.
function limitersOf(time, kernels, onNarrow) {
  const onPick = (cause) => {
    const held = kernels.filter((kernel) => kernel.cause === cause);
    return held.length ? () => onNarrow(titleOf(cause, time), held) : null;
  };
  const scope = time.isModel && time.limiters.length
    ? [element("p", { className: "faint" }, "Of the operators in all recorded steps, without idle time, collectives and transfers.")]
    : [];
  return panelOf("limiters", titleOf("Where the time goes", time), ...scope,
    barsOf(time.limiters, { whole: 1, onPick }),
    ...time.lines.map((line) => element("p", {}, line)));
}

function bestStepsOf(ranked, kernels, onPick) {
  const MOST_STEPS = 3;
  const steps = ranked.filter((step) => step.saving).slice(0, MOST_STEPS)
    .map((step) => rankedStepOf({ ...step, text: step.headline }, kernels, onPick));
  return panelOf("steps", "What would save most",
    steps.length ? element("ol", {}, ...steps) : element("p", {}, "No step with a saving is known."));
}

function scalingOf(time) {
  return panelOf("scaling", titleOf("Projected on more cores", time), barsOf(time.scaling),
    element("p", { className: "faint" }, "This is a projection, not a measurement. It holds if the " +
      "passes of each loop with the step “use the idle cores” are independent, and all else stays."));
}

// Its nodes come each after its parent. Only those whose parents are open have a row.
class Tree {
  static LEAST_OPEN_SHARE = 0.15;
  static MOST_ROWS = 400;

  constructor(title, nodes, onChoose) {
    const path = [];
    for (const node of nodes) {
      path.length = Math.min(path.length, node.depth);
      Object.assign(node, { parent: path.at(-1), children: [], all: new Set() });
      node.isOpen = node.share >= Tree.LEAST_OPEN_SHARE;
      node.parent?.children.push(node);
      path.push(node);
      for (const holder of path) node.kernels.forEach((index) => holder.all.add(index));
    }
    this.roots = nodes.filter((node) => !node.parent);
    this.onChoose = onChoose;
    this.list = element("div", { className: "nodes" });
    this.element = panelOf("tree", title, this.list);
    this.redraw();
  }

  redraw() {
    const visible = (node) => [node, ...(node.isOpen ? node.children.flatMap(visible) : [])];
    this.drawn = this.roots.flatMap(visible).slice(0, Tree.MOST_ROWS);
    this.list.replaceChildren(...this.drawn.map((node) => (node.row ??= this.rowOf(node))));
    this.highlight(this.shown);
  }

  rowOf(node) {
    const fold = element("button", { className: "plain fold", ariaLabel: `Inside ${node.name}` });
    fold.ariaExpanded = node.isOpen;
    fold.disabled = !node.children.length;
    fold.onclick = () => {
      fold.ariaExpanded = node.isOpen = !node.isOpen;
      this.redraw();
      fold.focus();
    };
    const onclick = () => this.onChoose(node);
    const name = element("button",
      { className: "plain name", title: node.name, disabled: !node.all.size, onclick }, node.name);
    const fill = element("span", { className: "fill", style: `width: ${100 * node.share}%` });
    return element("div", { className: "node" },
      element("span", { style: `--depth: ${node.depth}` }, fold, name),
      element("span", { className: "track" }, fill), element("span", {}, node.text));
  }

  // Marks where the kernel ran, or else the closed node that hides that.
  highlight(kernel) {
    this.shown = kernel;
    for (const node of this.drawn) {
      const holds = node.isOpen ? node.kernels.includes(kernel?.index) : node.all.has(kernel?.index);
      node.row.classList.toggle("shown", holds);
    }
  }
}

function timelineOf(time) {
  const MOST_LISTED = 3;
  const { title, seconds, end, text, bursts } = time.timeline;
  const readout = element("p", { className: "readout" }, "Point at the timeline for what ran, or what it waited for.");
  const stretch = (className, start, length, words) => element("span", {
    className,
    style: `left: ${(100 * start) / seconds}%; width: ${(100 * length) / seconds}%`,
    onpointerenter: () => (readout.textContent = words),
  });
  const strip = element("div", { className: "strip", role: "img", ariaLabel: text });
  for (const burst of bursts) {
    const work = stretch("burst", burst.start, burst.seconds, burst.text);
    work.style.setProperty("--busy", `${100 * (1 - (burst.idle / burst.seconds || 0))}%`);
    if (burst.gap) strip.append(stretch("gap", burst.start - burst.gap, burst.gap, burst.gapText));
    strip.append(work);
  }
  const longest = bursts.filter((burst) => burst.gap).sort((a, b) => b.gap - a.gap).slice(0, MOST_LISTED);
  const key = (className, words) => element("span", {}, element("span", { className }), words);
  return panelOf("timeline", titleOf(title, time), element("p", {}, text), strip,
    element("div", { className: "scale faint" }, element("span", {}, "0"),
      element("span", {}, key("key busy", "at work"), key("key idle", "idle")), element("span", {}, end)),
    readout,
    ...section("The longest gaps", longest,
      element("ol", {}, ...longest.map((burst) => element("li", {}, burst.gapText)))));
}
