// One table of a board. It picks and orders the rows that the page came with, and never writes a cell.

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

    this.headings = [...this.table.tHead.querySelectorAll("th")];
    for (const heading of this.headings) {
      buttonIn(heading).addEventListener("click", () => this.sortBy(heading));
    }
    this.headings[0].setAttribute("aria-sort", "ascending");
    element.querySelector(".more").addEventListener("click", () => this.showUpTo(this.limit + MORE_ROWS));
    element.querySelector(".all").addEventListener("click", () => this.showUpTo(Infinity));
  }

  /** Show the rows that answer the reader's search, and the histories that are open. */
  show(choice) {
    this.choice = choice;
    const search = choice.search.trim();
    if (search) {
      this.readRest();
    }
    const found = this.rows.filter(matcherOf(search));
    const shown = found.slice(0, this.limit);
    this.drawRows(shown);
    this.drawAxis(shown);
    this.drawCount(shown.length, search ? found.length : this.total, search);
  }

  showUpTo(limit) {
    this.limit = limit;
    this.readRest();
    this.show(this.choice);
  }

  /** Sort by a column, best first, or the other way if it is sorted already. */
  sortBy(heading) {
    const sorted = heading.getAttribute("aria-sort");
    const isRising = sorted ? sorted === "descending" : heading.matches(".rank, .ranks, .name");
    for (const each of this.headings) {
      each.removeAttribute("aria-sort");
    }
    heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
    this.readRest();
    sortRows(this.rows, heading, isRising ? 1 : -1);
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
      body.append(row.element, ...this.historyUnder(row));
    }
    this.table.tBodies[0].replaceWith(body);
    focused?.focus({ preventScroll: true }); // a row that has moved loses the focus
  }

  /** Make a name the button for its history, if it has one. List the row of that history, if it is open. */
  historyUnder(row) {
    if (!packedHistories.has(row.item)) {
      return [];
    }
    if (row.button === undefined) {
      row.button = buttonIn(row.element.querySelector(".label"));
      row.button.addEventListener("click", () => this.toggleHistory(row.item));
    }
    const isOpen = this.choice.histories.has(row.item);
    row.button.setAttribute("aria-expanded", isOpen);
    return isOpen ? [historyRow(row.item, row.element.cells.length)] : [];
  }

  drawAxis(rows) {
    const labels = this.table.querySelector(".axis");
    if (labels !== null && rows.length > 0) {
      const axis = axisForBars(rows.map(barOf));
      this.table.style.cssText = axis.style;
      labels.replaceChildren(...axis.marks);
    }
  }

  drawCount(shown, found, search) {
    const [ofShown, ofFound, ofAll] = [shown, found, this.total].map((count) => count.toLocaleString("en"));
    const sentences = [];
    if (search) {
      // The isolates keep a right-to-left search from reordering the sentence.
      sentences.push(`The search for \u201C\u2068${search}\u2069\u201D finds ${ofFound} of ${ofAll}.`);
    }
    if (shown < found) {
      sentences.push(`Showing the first ${ofShown} of ${ofFound}.`);
    }
    this.element.querySelector("[role=status]").textContent = sentences.join(" ");
    this.element.querySelector(".more").hidden = found <= shown + MORE_ROWS;
    this.element.querySelector(".all").hidden = found <= shown;
    this.table.hidden = shown === 0;
  }
}
