// The reader's choice is kept after the # in the address, so that a link, a reload or Back shows the same.

/** Read the choice: a category's name or "" for overall, the search, and the items whose histories are open. */
function choiceInAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const linkedWithNoScript = document.getElementById(location.hash.slice(1))?.dataset.name;
  return {
    category: fields.get("category") ?? linkedWithNoScript ?? "",
    search: fields.get("search") ?? "",
    histories: new Set(fields.getAll("history")),
  };
}

/** Write this page's address, with a choice in it. */
function addressOf(choice) {
  const histories = [...choice.histories].map((item) => ["history", item]);
  const fields = [["category", choice.category], ["search", choice.search], ...histories];
  const address = new URL(location.href);
  address.hash = new URLSearchParams(fields.filter(([, value]) => value !== ""));
  return address;
}
