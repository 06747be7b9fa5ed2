const search = document.querySelector("input[type=search]");
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function makeBoard(panel) {
  const table = panel.querySelector("table.board");
  const slots = [...table.tHead.rows[0].cells];
  const headings = slots.filter((slot) => slot.tagName === "TH");
  const isText = headings.map((heading) => heading.classList.contains("text"));
  const count = panel.querySelector(".count");
  let rows, limit = PAGE_ROWS;

  function allRows() {
    rows ??= JSON.parse(panel.querySelector("script").textContent).map(([cells, keys, bar], place) => (
      { cells, keys, bar, place, text: folded(cells.filter((_, at) => isText[at]).join("\n")) }
    ));
    return rows;
  }

  function element(row) {
    const line = document.createElement("tr");
    let at = 0;
    for (const slot of slots) {
      const cell = line.insertCell();
      cell.className = slot.className;
      if (slot.tagName === "TH") {
        cell.textContent = row.cells[at++];
      } else if (row.bar.length) {
        const bar = cell.appendChild(document.createElement("div"));
        bar.className = "bar";
        ["--low", "--at", "--high"].forEach((name, end) => bar.style.setProperty(name, row.bar[end] + "%"));
      }
    }
    return line;
  }

  function draw() {
    const wanted = folded(search.value.trim());
    const found = allRows().filter((row) => row.text.includes(wanted));
    table.tBodies[0].replaceChildren(...found.slice(0, limit).map(element));
    count.hidden = false;
    count.firstChild.textContent = `Showing ${Math.min(limit, found.length).toLocaleString()} of ${rows.length.toLocaleString()}`;
    count.lastChild.hidden = found.length <= limit;
  }

  function sortBy(at) {
    const heading = headings[at];
    const wasRising = heading.ariaSort ? heading.ariaSort === "ascending" : !isText[at] && !heading.textContent.startsWith("rank");
    const sign = wasRising ? -1 : 1;
    headings.forEach((each) => each.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", wasRising ? "descending" : "ascending");
    // Rows with no value stay last, either way.
    const compare = isText[at]
      ? (one, other) => sign * collator.compare(one.cells[at], other.cells[at])
      : (one, other) => (one.keys[at] === null) - (other.keys[at] === null) || sign * (at ? one.keys[at] - other.keys[at] : one.place - other.place);
    allRows().sort((one, other) => compare(one, other) || one.place - other.place);
    draw();
  }

  headings.forEach((heading, at) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(at));
  });
  headings[0].setAttribute("aria-sort", "ascending");
  count.lastChild.addEventListener("click", () => { limit += PAGE_ROWS; draw(); });
  return draw;
}

const panels = [...document.querySelectorAll(".panel")];
const redraws = panels.map(makeBoard);
const tabs = [...document.querySelectorAll("[role=tab]")];
let current = 0;

function choose(chosen) {
  current = chosen;
  tabs.forEach((tab, at) => {
    tab.setAttribute("aria-selected", at === chosen);
    tab.tabIndex = at === chosen ? 0 : -1;
    panels[at].hidden = at !== chosen;
  });
  redraws[chosen]();
}

tabs.forEach((tab, at) => {
  panels[at].setAttribute("role", "tabpanel");
  panels[at].setAttribute("aria-labelledby", tab.id);
  tab.addEventListener("click", () => choose(at));
  tab.addEventListener("keydown", (event) => {
    const next = { ArrowRight: at + 1, ArrowLeft: at + tabs.length - 1, Home: 0, End: tabs.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    choose(next % tabs.length);
    tabs[current].focus();
  });
});
search.addEventListener("input", () => redraws[current]());
document.querySelector(".controls").hidden = false;
choose(0);
