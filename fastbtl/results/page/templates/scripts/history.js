// One item's rating over time, drawn in a row under its own. histories.py says how the numbers are packed.
// Uses DECIMALS and axis.js.

const HALF_OF_DASH = 20; // days; a lone point is drawn as a dash

const packedHistories = new Map(
  JSON.parse(document.getElementById("histories").textContent).map(([item, ...packed]) => [item, packed]),
);

function hasHistory(item) {
  return packedHistories.has(item);
}

function runningTotals(changes) {
  let total = 0;
  return changes.map((change) => (total += change));
}

/** Unpack an item's history into `points`, each with its `day`, `rating` and `reach`, of so many `daysInAll`. */
function historyOf(item) {
  const [daysInAll, ...series] = packedHistories.get(item);
  const [days, ratings, reaches = []] = series.map(runningTotals);
  const lastDigit = 10 ** -DECIMALS;
  const points = days.map((day, at) => ({
    day,
    rating: ratings[at] * lastDigit,
    reach: (reaches[at] ?? 0) * lastDigit,
  }));
  return { points, daysInAll };
}

/** Say in words what the drawing shows. */
function factsOf({ points, daysInAll }) {
  const spelled = (point) => `${point.rating.toFixed(DECIMALS)} on ${dateOf(point.day)}`;
  if (points.length === 1) {
    return `There was only one: ${spelled(points[0])}.`;
  }
  const highest = points.reduce((best, point) => (point.rating > best.rating ? point : best));
  const facts = `First ${spelled(points[0])}, highest ${spelled(highest)}, and last ${spelled(points.at(-1))}.`;
  if (points.length === daysInAll) {
    return facts;
  }
  return `${facts} The line is drawn through ${points.length} of the ${daysInAll.toLocaleString("en")} days.`;
}

function drawHistory(chart, points) {
  const days = points.map((point) => point.day);
  const years = new Axis(days.map(yearOf));
  const ratings = new Axis(points.flatMap(({ rating, reach }) => [rating - reach, rating + reach]));
  const place = (day, rating) => `${years.percent(yearOf(day))},${100 - ratings.percent(rating)}`;

  const dash = [-HALF_OF_DASH, HALF_OF_DASH].map((shift) => ({ ...points[0], day: days[0] + shift }));
  const drawn = points.length === 1 ? dash : points;
  const line = drawn.map(({ day, rating }) => place(day, rating));
  const highs = drawn.map(({ day, rating, reach }) => place(day, rating + reach));
  const lows = drawn.map(({ day, rating, reach }) => place(day, rating - reach));
  chart.querySelector(".rating").setAttribute("d", `M${line.join(" ")}`);
  chart.querySelector(".band").setAttribute("d", `M${[...highs, ...lows.reverse()].join(" ")} Z`);

  chart.style.cssText = ratings.style;
  chart.querySelector(".ratings").append(...ratings.marks);
  chart.querySelector(".dates").append(...dateMarks(years, days));
}

/** Make the row that shows an item's history, across so many columns. */
function historyRow(item, columnCount) {
  const history = historyOf(item);
  const row = document.getElementById("history").content.firstElementChild.cloneNode(true);
  row.cells[0].colSpan = columnCount;
  row.querySelector(".facts").textContent = factsOf(history);
  drawHistory(row.querySelector(".chart"), history.points);
  return row;
}
