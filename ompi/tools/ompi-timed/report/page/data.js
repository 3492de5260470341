/* The run's data, and quantities in words. The page's scripts share one scope. */

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {Data} */
const data = JSON.parse(byId('data').textContent || '');
const runSpan = Math.max(data.job.last - data.job.first, 1);
const rankByNumber = new Map(data.ranks.map(rank => [rank.rank, rank]));
const problems = data.findings.filter(finding => finding.problem);

/** @param {number[]} values */
function sum(values) {
    return values.reduce((total, value) => total + value, 0);
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
    return Math.max(least, Math.min(most, value));
}

/** @param {Span} first @param {Span} second */
function overlaps(first, second) {
    return first.to >= second.from && first.from <= second.to;
}

/**
 * Three digits, in the largest of some units that are each 1000 times the one before.
 * @param {number} value @param {string[]} units
 */
function scaled(value, units) {
    let unit = 0;
    for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) {
        value /= 1000;
    }
    const size = Math.abs(value);
    const decimals = unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} ns */
function duration(ns) {
    return ns === 0 ? '0' : scaled(ns, ['ns', 'µs', 'ms', 's']);
}

/** @param {number} count */
function bytes(count) {
    return scaled(count, ['B', 'kB', 'MB', 'GB', 'TB', 'PB']);
}

/** @param {number} rate In bytes a second. */
function bitRate(rate) {
    return rate === 0 ? '0' : scaled(8 * rate, ['bit/s', 'kbit/s', 'Mbit/s', 'Gbit/s', 'Tbit/s']);
}

/** @param {number} count */
function number(count) {
    return count.toLocaleString('en-US');
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
    return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} share */
function percent(share) {
    return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)} %`;
}

/**
 * Seconds since the job's start, with enough digits to tell instants `step` apart.
 * @param {number} ns @param {number} step
 */
function seconds(ns, step) {
    return (ns / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(step)), 0, 9));
}

/** @param {number} index */
function siteName(index) {
    const site = data.sites[index];
    return (site.call || 'a call') + (site.comm && ` on ${site.comm}`)
        + (site.site && ` at ${site.site}`) + (site.function && ` in ${site.function}`);
}

/**
 * The part of the run that a rank's records cover.
 * @param {Rank} rank
 */
function observed(rank) {
    return rank.timed ? Math.max(runSpan - rank.blind - rank.tail, 0) : 0;
}
