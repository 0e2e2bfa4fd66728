// Tables that sort by mouse or keyboard, keep their rows' names in sight, and can be saved.

// With more columns, a narrow screen and paper show each row as a card.
const mostColumnsOfPlainTable = 6;

// A column is {title, value(row), format?, swatch?(row), isName?}; one without a format holds text. Those that no row
// has a value for are left out. Returns the function that shows only the rows that pass a test.
function table(panel, allColumns, rows, isMarked = () => false) {
  const columns = allColumns.filter((column) => rows.some((row) => !isMissing(column.value(row))));
  const classOf = (column) => [column.format ? "" : "text", column.isName ? "name" : ""].join(" ").trim();
  const cell = (column, row) => {
    const value = column.value(row);
    const node = element("td", { className: classOf(column) }, isMissing(value) ? "" : (column.format ?? String)(value));
    node.dataset.title = column.title;
    if (column.swatch) node.prepend(swatch(column.swatch(row)));
    return node;
  };
  const lines = rows.map((row) =>
    ({ row, node: element("tr", { className: isMarked(row) ? "marked" : "" }, ...columns.map((column) => cell(column, row))) }));
  const body = element("tbody");
  let passes = () => true;
  const shown = () => lines.filter(({ row }) => passes(row));
  const show = () => {
    body.replaceChildren();
    shown().forEach(({ node }) => body.append(node));
  };

  const titles = columns.map((column) => {
    const title = element("th", { className: classOf(column), scope: "col", tabIndex: 0, onclick: () => sortBy(column, title) }, column.title);
    title.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      sortBy(column, title);
    };
    return title;
  });
  function sortBy(column, title) {
    const order = title.getAttribute("aria-sort") === "descending" ? "ascending" : "descending";
    titles.forEach((other) => other.removeAttribute("aria-sort"));
    title.setAttribute("aria-sort", order);
    lines.sort((first, second) => {
      const [a, b] = [column.value(first.row), column.value(second.row)];
      if (isMissing(a) || isMissing(b)) return isMissing(a) - isMissing(b);
      const difference = column.format ? a - b : compareText(String(a), String(b));
      return order === "ascending" ? difference : -difference;
    });
    show();
  }

  show();
  const className = columns.length > mostColumnsOfPlainTable ? "many" : "";
  const node = element("table", { className }, element("thead", {}, element("tr", {}, ...titles)), body);
  panel.node.append(element("div", { className: "scroll", tabIndex: 0 }, node));
  pinNames(node, titles, lines, columns.filter((column) => column.isName).length);
  offerCsv(panel, () => [columns.map((column) => csvTitle(column.title, column.format)),
    ...shown().map(({ row }) => columns.map((column) => column.value(row)))]);
  return (test) => {
    passes = test;
    show();
  };
}

// Varied values are text, but 0.005 comes before 0.01.
const compareText = (a, b) => Number(a) - Number(b) || a.localeCompare(b, "en", { numeric: true });

// The first `count` columns stay in place while the others scroll, each to the right of the one before.
function pinNames(node, titles, lines, count) {
  const names = titles.slice(0, count);
  names.forEach((title, index) => {
    for (const cell of [title, ...lines.map((line) => line.node.cells[index])]) cell.style.left = `var(--left-${index})`;
  });
  const observer = new ResizeObserver(() => names.reduce((left, title, index) => {
    node.style.setProperty(`--left-${index}`, `${left}px`);
    return left + title.getBoundingClientRect().width;
  }, 0));
  names.forEach((title) => observer.observe(title));
}
