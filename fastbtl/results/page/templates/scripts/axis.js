// Axes that are marked at round numbers. They are those of axis.py, which makes them for a reader with no script.

const STEPS_OF_CHART = 7; // at most
const STEPS_OF_BARS = 5;
const WIDEST_BAR = 3; // times the median; a few huge intervals then run off the axis, and do not squash the rest
const NO_WIDTH = 1e-6; // a range that is only rounding

/** It covers some values from `start` to `end`, and is marked in steps of 1, 2 or 5 times a power of ten. */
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
    this.step = power * [1, 2, 5, 10].find((factor) => factor * power >= leastStep);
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

/** Cover every bar's `rating`, and the `margin` on each side of it unless that is far wider than the others. */
function axisForBars(bars) {
  const margins = Float64Array.from(bars, (bar) => bar.margin).sort();
  const widest = WIDEST_BAR * margins[Math.floor(margins.length / 2)];
  const ends = bars.flatMap(({ rating, margin }) => {
    const reach = Math.min(margin, widest);
    return [rating - reach, rating + reach];
  });
  return new Axis(ends, STEPS_OF_BARS);
}
