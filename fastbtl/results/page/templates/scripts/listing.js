// One listing of a board. It picks and orders the rows that the page came with, and never writes a cell.
// Uses ROWS_AT_FIRST, rows.js, search.js, axis.js and history.js.

const MORE_ROWS = 1000;

/** Put a button around an element's contents. */
function buttonIn(element) {
  const button = document.createElement("button");
  button.append(...element.childNodes);
  element.append(button);
  return button;
}

class Listing {
  /** `toggleHistory` is called with an item, when the reader asks to open or close its history. */
  constructor(element, toggleHistory) {
    this.element = element;
    this.toggleHistory = toggleHistory;
    this.table = element.querySelector("table");
    this.rows = [];
    appendRows(this.rows, this.table);
    this.unread = element.querySelector("noscript"); // it holds the rest of the rows, as text
    this.total = Number(element.dataset.rows);
    this.limit = ROWS_AT_FIRST;
    this.choice = null; // the reader's, as it was last shown

    this.headings = [...this.table.tHead.querySelectorAll("th")];
    for (const heading of this.headings) {
      buttonIn(heading).addEventListener("click", () => this.sortBy(heading));
    }
    this.headings[0].setAttribute("aria-sort", "ascending");
    element.querySelector(".more").addEventListener("click", () => this.showUpTo(this.limit + MORE_ROWS));
    element.querySelector(".all").addEventListener("click", () => this.showUpTo(Infinity));
  }

  /** Show the first rows that answer the reader's search, and any later one whose history is open. List them. */
  show(choice) {
    this.choice = choice;
    const search = choice.search.trim();
    const isRead = (item) => this.rows.some((row) => row.item === item);
    if (search || ![...choice.histories].every(isRead)) {
      this.readRest();
    }
    const found = this.rows.filter(matcherOf(search));
    const shown = found.filter((row, at) => at < this.limit || choice.histories.has(row.item));
    this.table.hidden = shown.length === 0;
    this.drawRows(shown);
    this.drawAxis(shown);
    this.drawCount(search ? found.length : this.total, search);
    return shown;
  }

  /** Show more rows, and take the keyboard to the first of them. */
  showUpTo(limit) {
    const firstNew = this.limit;
    this.limit = limit;
    this.readRest();
    const { element } = this.show(this.choice)[firstNew];
    element.tabIndex = -1;
    element.focus({ preventScroll: true });
  }

  /** Sort by a column, best first, or the other way if it is sorted already. */
  sortBy(heading) {
    const reverseOf = { ascending: "descending", descending: "ascending" };
    const order = reverseOf[heading.getAttribute("aria-sort")] ?? heading.dataset.firstOrder;
    for (const each of this.headings) {
      each.removeAttribute("aria-sort");
    }
    heading.setAttribute("aria-sort", order);
    this.readRest();
    sortRows(this.rows, heading, order === "ascending" ? 1 : -1);
    this.show(this.choice);
  }

  /** Parse the rows past the first ones. That is put off until they are needed, so that a long board opens fast. */
  readRest() {
    if (this.unread !== null) {
      const rest = new DOMParser().parseFromString(this.unread.textContent, "text/html");
      appendRows(this.rows, rest.querySelector("table"));
      this.unread = null;
    }
  }

  drawRows(rows) {
    const focused = document.activeElement;
    const body = document.createElement("tbody");
    let heading = null;
    for (const row of rows) {
      if (row.component.heading !== heading) {
        heading = row.component.heading;
        body.append(heading);
      }
      body.append(row.element);
      if (hasHistory(row.item)) {
        const isOpen = this.choice.histories.has(row.item);
        this.historyButtonOf(row).setAttribute("aria-expanded", isOpen);
        if (isOpen) {
          body.append(historyRow(row.item, row.element.cells.length));
        }
      }
    }
    this.table.tBodies[0].replaceWith(body);
    focused?.focus({ preventScroll: true }); // a row that has moved loses the focus
  }

  /** A name becomes a button when its row is first drawn. */
  historyButtonOf(row) {
    if (row.historyButton === null) {
      row.historyButton = buttonIn(row.element.querySelector(".label"));
      row.historyButton.addEventListener("click", () => this.toggleHistory(row.item));
    }
    return row.historyButton;
  }

  drawAxis(rows) {
    const labels = this.table.querySelector(".axis");
    if (labels !== null && rows.length > 0) {
      const axis = axisForBars(rows.map(barOf));
      this.table.style.cssText = axis.style;
      labels.replaceChildren(...axis.marks);
    }
  }

  drawCount(found, search) {
    const spelled = (count) => count.toLocaleString("en");
    const sentences = [];
    if (search) {
      // The isolates keep a right-to-left search from reordering the sentence.
      sentences.push(`The search for “\u2068${search}\u2069” finds ${spelled(found)} of ${spelled(this.total)}.`);
    }
    if (this.limit < found) {
      sentences.push(`Showing the first ${spelled(this.limit)} of ${spelled(found)}.`);
    }
    this.element.querySelector("[role=status]").textContent = sentences.join(" ");
    this.element.querySelector(".more").hidden = found <= this.limit + MORE_ROWS;
    this.element.querySelector(".all").hidden = found <= this.limit;
  }
}
