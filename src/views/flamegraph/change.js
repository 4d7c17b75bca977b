// Amounts in words, and how they changed in a diff. change.c does the same for the picture.
/* exported amountAt, addAmount, noAmount, formatCount, formatPeriod, Change */

/**
 * @typedef {object} Amount Both sides of a diff together, and the old side alone.
 * @property {number} period
 * @property {number} samples
 * @property {number} oldPeriod
 * @property {number} oldSamples
 */

const NOISE_DEVIATIONS = 3;
const [MORE, LESS, NOISE] = [0, 1, 2];

/** @returns {Amount} */
const noAmount = () => ({ period: 0, samples: 0, oldPeriod: 0, oldSamples: 0 });

/** @param {Sums} sums @param {number} index @returns {Amount} */
const amountAt = (sums, index) => ({
  period: sums.periods[index],
  samples: sums.samples[index],
  oldPeriod: sums.oldPeriods[index],
  oldSamples: sums.oldSamples[index],
});

/** @param {Amount} sum @param {Amount} added */
function addAmount(sum, added) {
  sum.period += added.period;
  sum.samples += added.samples;
  sum.oldPeriod += added.oldPeriod;
  sum.oldSamples += added.oldSamples;
  return sum;
}

/** @param {number} count @param {string} noun */
const formatCount = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} amount @param {boolean} isNanoseconds */
function formatBriefly(amount, isNanoseconds) {
  const units = isNanoseconds ? [" ns", " µs", " ms", " s"] : ["", " k", " M", " G"];
  const step = Math.min(Math.floor(Math.log10(amount || 1) / 3), 3);
  return `${Number((amount / 1000 ** step).toPrecision(4))}${units[step]}`;
}

/** @param {number} period @param {GraphData} graph */
function formatPeriod(period, { countsNanoseconds }) {
  if (data.weight) {
    return `${period.toLocaleString("en")} of ${data.weight}`;
  }
  return countsNanoseconds ? formatBriefly(period, true) : formatCount(period, "event");
}

/**
 * The mean period of a sample on the old side and on the new.
 * @param {Amount} amount
 */
const meanPeriods = ({ period, samples, oldPeriod, oldSamples }) => [
  oldSamples ? oldPeriod / oldSamples : 0,
  samples > oldSamples ? (period - oldPeriod) / (samples - oldSamples) : 0,
];

class Change {
  /** @param {Amount} amount @param {{graph: GraphData, whole: Amount}} scene */
  constructor(amount, { graph, whole }) {
    this.amount = amount;
    this.isNanoseconds = graph.countsNanoseconds;
    this.old = amount.oldPeriod;
    this.new = amount.period - amount.oldPeriod;
    this.size = Math.abs(this.new - this.old);

    // pairing.c explains this variance.
    const usual = meanPeriods(whole);
    const [oldStep, newStep] = meanPeriods(amount).map((own, side) => Math.max(own, usual[side]));
    const variance = amount.samples * (oldStep || newStep) * (newStep || oldStep);
    this.isNoise = this.size ** 2 <= NOISE_DEVIATIONS ** 2 * variance;
    this.kind = this.isNoise ? NOISE : this.new > this.old ? MORE : LESS;

    // What would be left of the change if neither side had lost samples.
    const growth = this.new / (1 - lostShare(false)) - this.old / (1 - lostShare(true));
    const rest = this.kind === LESS ? -growth : growth;
    this.mayBeLoss = !this.isNoise && (rest < 0 || rest ** 2 <= NOISE_DEVIATIONS ** 2 * variance);
  }

  get colour() {
    const [, slight, complete] = data.changes[this.kind];
    const share = this.size / Math.max(this.old, this.new, 1);
    const mix = (/** @type {number} */ shift) =>
      Math.round(((slight >> shift) & 255) * (1 - share) + ((complete >> shift) & 255) * share);
    return `rgb(${[16, 8, 0].map(mix)})`;
  }

  get sign() {
    return this.new < this.old ? "−" : "+";
  }

  get difference() {
    return this.sign + formatBriefly(this.size, this.isNanoseconds) + (this.mayBeLoss ? "?" : "");
  }

  /** "+1.4 s", "−300 ms, gone", or nothing for noise. */
  get note() {
    const { period, oldPeriod } = this.amount;
    const fate = !oldPeriod ? ", new" : period === oldPeriod ? ", gone" : "";
    return this.isNoise ? "" : this.difference + fate;
  }

  get sides() {
    return [this.old, this.new].map((side) => formatBriefly(side, this.isNanoseconds)).join(" → ");
  }

  get verdict() {
    if (this.isNoise) return data.changes[NOISE][0];
    if (!this.old || !this.new) return this.note;
    const verdict = `${this.note}, ${this.sign}${((100 * this.size) / this.old).toFixed(1)}%`;
    const [side, loss] = [this.kind === LESS ? "new" : "old", lostShare(this.kind !== LESS)];
    const doubt = `, but ${formatShare(loss, 1)} of the ${side} samples were lost`;
    return this.mayBeLoss ? verdict + doubt : verdict;
  }

  get description() {
    return `${this.sides}: ${this.verdict}`;
  }
}
