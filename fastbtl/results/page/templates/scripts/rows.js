// The rows of a table, as the script knows them, and their order.
// Uses search.js.

const NO_COMPONENT = { number: 0, heading: null };
const byName = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" }).compare;

/** Add a table's rows to a list. Each knows its `place` on the board, and the `component` that it is listed under. */
function appendRows(rows, table) {
  let component = rows.at(-1)?.component ?? NO_COMPONENT;
  for (const element of [...table.tBodies[0].rows]) {
    if (element.classList.contains("component")) {
      component = { number: component.number + 1, heading: element };
      continue;
    }
    const label = element.querySelector(".label").textContent;
    const id = element.querySelector(".id")?.textContent;
    const text = id === undefined ? label : `${label} ${id}`;
    const words = wordsOf(text).join(" ");
    rows.push({ element, place: rows.length, component, label, item: id ?? label, text, words, historyButton: null });
  }
}

function barOf(row) {
  const style = row.element.querySelector(".bar").style;
  return { rating: Number(style.getPropertyValue("--at")), reach: Number(style.getPropertyValue("--reach")) };
}

/** Give the number that a row sorts by, under any heading but the name's. It is NaN if the cell has none. */
function sortKey(row, heading) {
  if (heading.matches(".rank")) {
    return row.place;
  }
  if (heading.matches(".rating")) {
    return -row.place; // its text is rounded, and would make ties
  }
  const cell = row.element.cells[heading.cellIndex];
  return parseFloat(cell.dataset.key ?? cell.textContent.replaceAll(",", ""));
}

/** Make the comparison of two rows by a column: rising if `sign` is 1, and falling if it is -1. */
function comparisonBy(rows, heading, sign) {
  if (heading.matches(".name")) {
    return (one, other) => sign * byName(one.label, other.label);
  }
  // Rows with no number stay last, either way.
  const keys = new Map(rows.map((row) => [row, sign * sortKey(row, heading)]));
  return (one, other) => isNaN(keys.get(one)) - isNaN(keys.get(other)) || keys.get(one) - keys.get(other);
}

/** Sort the rows of each component by a column. Ties keep the board's order. */
function sortRows(rows, heading, sign) {
  const byColumn = comparisonBy(rows, heading, sign);
  const byComponent = (one, other) => one.component.number - other.component.number;
  rows.sort((one, other) => byComponent(one, other) || byColumn(one, other) || one.place - other.place);
}
