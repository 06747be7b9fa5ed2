// The controls. Whatever changes the reader's choice, the whole page is then made to show that choice.
// Uses address.js and listing.js.

const TITLE = document.title;
const chooser = document.getElementById("category");
const searchBox = document.getElementById("search");
const sections = new Map([...document.querySelectorAll(".category")].map((each) => [each.dataset.name, each]));
const listings = new Map(); // by their elements; each is made when it is first shown
let choice;

function listingOf(element) {
  if (!listings.has(element)) {
    listings.set(element, new Listing(element, toggleHistory));
  }
  return listings.get(element);
}

function showChoice() {
  for (const [name, section] of sections) {
    section.hidden = name !== choice.category;
  }
  for (const element of sections.get(choice.category).querySelectorAll(".listing")) {
    listingOf(element).show(choice);
  }
  document.title = choice.category ? `${TITLE}: ${choice.category}` : TITLE;
}

/** Show what the address says, in the controls too. A category that the page does not have is the overall board. */
function followAddress() {
  choice = choiceInAddress();
  if (!sections.has(choice.category)) {
    choice.category = "";
  }
  if (chooser !== null) {
    chooser.value = choice.category;
  }
  searchBox.value = choice.search;
  showChoice();
}

function toggleHistory(item) {
  if (!choice.histories.delete(item)) {
    choice.histories.add(item);
  }
  showChoice();
  window.history.replaceState(null, "", addressOf(choice));
}

searchBox.addEventListener("input", () => {
  choice.search = searchBox.value;
  showChoice();
  window.history.replaceState(null, "", addressOf(choice));
});

// Only a new category is a step that Back undoes.
chooser?.addEventListener("change", () => {
  choice.category = chooser.value;
  window.history.pushState(null, "", addressOf(choice));
  showChoice();
});

addEventListener("hashchange", followAddress);
addEventListener("pageshow", followAddress); // on Back, a browser may refill or empty the controls by itself
followAddress();
