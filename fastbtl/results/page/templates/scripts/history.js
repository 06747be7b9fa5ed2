// One item's rating over time, drawn in a row under its own. histories.py says how the numbers are packed.

const MILLISECONDS_IN_DAY = 86_400_000;
const DAYS_IN_YEAR = 365.25;
const FIRST_YEAR = 1970; // that of day 0
const FEWEST_YEARS = 3; // that an axis marks by the year, and not by the day

const packedHistories = new Map(
  JSON.parse(document.getElementById("histories").textContent).map(([item, ...packed]) => [item, packed]),
);

function runningTotals(changes) {
  let total = 0;
  return changes.map((change) => (total += change));
}

/** Unpack an item's history into `points`, each with its `day`, `rating` and `margin`, of so many `daysInAll`. */
function historyOf(item) {
  const [daysInAll, ...series] = packedHistories.get(item);
  const [days, ratings, margins = []] = series.map(runningTotals);
  const lastDigit = 10 ** -DECIMALS;
  const points = days.map((day, at) => ({
    day,
    rating: ratings[at] * lastDigit,
    margin: (margins[at] ?? 0) * lastDigit,
  }));
  return { points, daysInAll };
}

function dateOf(day) {
  return new Date(day * MILLISECONDS_IN_DAY).toISOString().slice(0, 10);
}

function yearOf(day) {
  return FIRST_YEAR + day / DAYS_IN_YEAR;
}

/** Mark whole years if there are enough, and otherwise the first and last days. */
function dateMarks(years, points) {
  if (years.end - years.start >= FEWEST_YEARS) {
    return years.ticks.filter(Number.isInteger).map((year) => years.mark(year));
  }
  const ends = new Set([points[0].day, points.at(-1).day]);
  return [...ends].map((day) => years.mark(yearOf(day), dateOf(day)));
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
  const years = new Axis(points.map(({ day }) => yearOf(day)));
  const ratings = new Axis(points.flatMap(({ rating, margin }) => [rating - margin, rating + margin]));
  const place = (day, rating) => `${years.percent(yearOf(day))},${100 - ratings.percent(rating)}`;

  const line = points.map(({ day, rating }) => place(day, rating));
  const highs = points.map(({ day, rating, margin }) => place(day, rating + margin));
  const lows = points.map(({ day, rating, margin }) => place(day, rating - margin));
  // A line from a lone point to itself is drawn as a dot.
  chart.querySelector(".rating").setAttribute("d", `M${line[0]} L${line.join(" ")}`);
  chart.querySelector(".band").setAttribute("d", `M${[...highs, ...lows.reverse()].join(" ")} Z`);

  chart.style.cssText = ratings.style;
  chart.querySelector(".ratings").append(...ratings.marks);
  chart.querySelector(".dates").append(...dateMarks(years, points));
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
