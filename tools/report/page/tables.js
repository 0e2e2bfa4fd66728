// Tables that sort by mouse or keyboard, keep their rows' names in sight, and can be saved.

// With more columns, a narrow screen and paper show each row as a card.
const mostColumnsOfPlainTable = 6;
// A browser takes seconds to lay out thousands.
const rowsOfPage = 200;

// A column is {title, value(row), format?, swatch?(row), isName?, wraps?}; one without a format holds text. Those that
// no row has a value for are left out. Returns the function that shows only the rows that pass a test.
function table(panel, allColumns, rows, isMarked = () => false) {
  const columns = allColumns.filter((column) => rows.some((row) => !isMissing(column.value(row))));
  const classOf = (column) => [column.format ? "" : "text", column.isName ? "name" : "", column.wraps ? "wraps" : ""].join(" ").trim();
  const cell = (column, index, row) => {
    const value = column.value(row);
    const node = element("td", { className: classOf(column) }, isMissing(value) ? "" : (column.format ?? String)(value));
    node.dataset.title = column.title;
    if (column.swatch) node.prepend(swatch(column.swatch(row)));
    return pinned(node, column, index);
  };
  const line = (row) => element("tr", { className: isMarked(row) ? "marked" : "" }, ...columns.map((column, index) => cell(column, index, row)));
  const sorted = [...rows];
  const body = element("tbody");
  let passes = () => true;
  const passing = () => sorted.filter(passes);
  const fill = (chosen) => {
    body.replaceChildren();
    chosen.forEach((row) => body.append(line(row)));
  };
  const show = pager(panel, passing, fill);

  const titles = columns.map((column, index) => {
    const title = element("th", { className: classOf(column), scope: "col", tabIndex: 0, onclick: () => sortBy(column, title) }, column.title);
    title.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      sortBy(column, title);
    };
    return pinned(title, column, index);
  });
  function sortBy(column, title) {
    const order = title.getAttribute("aria-sort") === "descending" ? "ascending" : "descending";
    titles.forEach((other) => other.removeAttribute("aria-sort"));
    title.setAttribute("aria-sort", order);
    sorted.sort((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];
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
  measureNames(node, titles.filter((_, index) => columns[index].isName));
  offerCsv(panel, () => [columns.map((column) => csvTitle(column.title, column.format)),
    ...passing().map((row) => columns.map((column) => column.value(row)))]);
  return (test) => {
    passes = test;
    show();
  };
}

// Gives `fill` a page of `rows()` at a time, and all for printing. Returns the function that shows the first page.
function pager(panel, rows, fill) {
  let first = 0;
  const place = element("span");
  const back = button("‹", "Earlier rows", () => show(first - rowsOfPage));
  const on = button("›", "Later rows", () => show(first + rowsOfPage));
  const node = element("span", { className: "pager" }, back, place, on);
  function show(start = 0) {
    const all = rows();
    const end = Math.min(start + rowsOfPage, all.length);
    first = start;
    fill(all.slice(first, end));
    place.textContent = ` rows ${formats.count(first + 1)} to ${formats.count(end)} of ${formats.count(all.length)} `;
    back.disabled = first === 0;
    on.disabled = end === all.length;
    if (all.length > rowsOfPage) panel.controls.append(node);
    else node.remove();
  }
  addEventListener("beforeprint", () => fill(rows()));
  addEventListener("afterprint", () => show(first));
  return show;
}

// Varied values are text, but 0.005 comes before 0.01.
const collator = new Intl.Collator("en", { numeric: true });
const compareText = (a, b) => Number(a) - Number(b) || collator.compare(a, b);

// Names stay in place while the other columns scroll, each to the right of the one before.
function pinned(cell, column, index) {
  if (column.isName) cell.style.left = `var(--left-${index})`;
  return cell;
}

function measureNames(node, names) {
  const observer = new ResizeObserver(() => names.reduce((left, title, index) => {
    node.style.setProperty(`--left-${index}`, `${left}px`);
    return left + title.getBoundingClientRect().width;
  }, 0));
  names.forEach((title) => observer.observe(title));
}
