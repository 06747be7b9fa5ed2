// Axes that are marked at round numbers. They are those of axis.py, which makes them for a reader with no script.

const STEPS_OF_CHART = 7; // at most
const STEPS_OF_BARS = 5;
const WIDEST_BAR = 3; // times the median; a few huge intervals then run off the axis, and do not squash the rest
const NO_WIDTH = 1e-6; // a range that is only rounding
const DAYS_IN_YEAR = 365.25;
const FIRST_YEAR = 1970; // that of day 0
const FEWEST_YEARS = 3; // that an axis marks by the year, and not by the day
const MILLISECONDS_IN_DAY = 86_400_000;

/** It covers some values from `start` to `end`, and is marked in steps of 1, 2, 2.5 or 5 times a power of ten. */
class Axis {
  constructor(values, mostSteps = STEPS_OF_CHART) {
    this.start = values.reduce((one, other) => Math.min(one, other));
    this.end = values.reduce((one, other) => Math.max(one, other));
    if (this.end - this.start < NO_WIDTH) {
      this.start -= 1;
      this.end += 1;
    }
    const leastStep = (this.end - this.start) / mostSteps;
    const power = 10 ** Math.floor(Math.log10(leastStep));
    this.step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= leastStep);
  }

  get ticks() {
    const first = Math.ceil(this.start / this.step);
    const count = Math.floor(this.end / this.step) - first + 1;
    return Array.from({ length: count }, (_, at) => Number(((first + at) * this.step).toPrecision(10)));
  }

  /** The axis as the style sheets know it, to place bars and rule lines by. */
  get style() {
    return `--start:${this.start};--end:${this.end};--tick:${this.ticks[0]};--step:${this.step}`;
  }

  /** Tell how far along the axis a value lies. */
  percent(value) {
    return (100 * (value - this.start)) / (this.end - this.start);
  }

  /** Make the label for a value, which knows its place on the axis. */
  mark(value, text = value) {
    const label = document.createElement("span");
    label.textContent = text;
    label.style.setProperty("--place", `${this.percent(value)}%`);
    return label;
  }

  get marks() {
    return this.ticks.map((tick) => this.mark(tick));
  }
}

/** Cover every bar's `rating`, and its `reach` to each side unless that is far wider than the others. */
function axisForBars(bars) {
  const reaches = Float64Array.from(bars, (bar) => bar.reach).sort();
  const widest = WIDEST_BAR * reaches[Math.floor(reaches.length / 2)];
  const ends = bars.flatMap(({ rating, reach }) => {
    const covered = Math.min(reach, widest);
    return [rating - covered, rating + covered];
  });
  return new Axis(ends, STEPS_OF_BARS);
}

function yearOf(day) {
  return FIRST_YEAR + day / DAYS_IN_YEAR;
}

function dateOf(day) {
  return new Date(day * MILLISECONDS_IN_DAY).toISOString().slice(0, 10);
}

/** Mark whole years if there are enough, and otherwise the first and last of these days. */
function dateMarks(years, days) {
  if (years.end - years.start >= FEWEST_YEARS) {
    return years.ticks.filter(Number.isInteger).map((year) => years.mark(year));
  }
  const ends = new Set([days[0], days.at(-1)]);
  return [...ends].map((day) => years.mark(yearOf(day), dateOf(day)));
}
