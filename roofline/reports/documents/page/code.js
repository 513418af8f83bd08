// Builds the views of a kernel's source and of its hot loop.

// A row is [share, that share in words, ...cells]. A column that is empty in all rows is left out.
function codeOf(view, className) {
  if (!view?.rows.length) return [];
  const { title, note, rows } = view;
  const largest = Math.max(...rows.map(([share]) => share));
  const isUsed = rows[0].map((_, column) => column > 0 && rows.some((row) => row[column]));
  isUsed[isUsed.length - 1] = true;
  const body = rows.map((row) => {
    const [share] = row;
    const cells = row.map((text) => element("td", {}, text));
    // The indent becomes padding, so that a line that wraps stays under its start.
    const code = row.at(-1).trimStart();
    cells.at(-1).replaceChildren(code);
    cells.at(-1).style.setProperty("--indent", row.at(-1).length - code.length);
    cells[1].className = "share";
    cells[1].style.setProperty("--share", `${100 * share}%`);
    const isHot = share > 0 && share >= largest / 2;
    return element("tr", { className: isHot ? "hot" : "" }, ...cells.filter((_, i) => isUsed[i]));
  });
  const properties = { className: `code ${className}`, tabIndex: 0, role: "group", ariaLabel: title };
  const box = element("div", properties, element("table", {}, ...body));
  const hottest = body[rows.findIndex(([share]) => share === largest)];
  requestAnimationFrame(() => (box.scrollTop = hottest.offsetTop - box.clientHeight / 2));
  return [
    element("h3", {}, title),
    box,
    ...(note ? [element("p", { className: "faint" }, note)] : []),
  ];
}
