/* The strips under a lane: its rail's health, or its rank's wait for a core. */

/**
 * As timed_health_kind_t. All lanes share a scale, which reaches at least `least`, so that the
 * noise of a sound run does not fill a strip.
 * @type {{name: string, ink: string, least: number, show: (value: number) => string}[]}
 */
const HEALTH = [
    {name: 'retransmits', ink: 'fault', least: 10,
        show: rate => `${rate > 0 && rate < 9.95 ? rate.toFixed(1) : number(Math.round(rate))}/s`},
    {name: 'round trip', ink: 'quiet', least: 1e5, show: duration},
    {name: 'foreign', ink: 'fault', show: bitRate,
        least: data.rails.reduce((most, rail) => Math.max(most, rail.rate), 1e7)},
    {name: 'no core', ink: 'fault', least: 1, show: percent},
];

const healthScales = HEALTH.map(({least}, kind) => lanes.reduce((most, lane) =>
    Math.max(most, ...lane.health[kind].map(value => Number(value) / 1000)), least));

/**
 * The kinds that were sampled for a lane.
 * @param {Lane} lane
 */
function sampledKinds(lane) {
    return [...HEALTH.keys()].filter(kind => lane.health[kind].length > 0);
}

/* So many lanes have room for their names and strips. Of more, those to blame come first. */
const MAX_FEATURED_LANES = 24;

const featuredLanes = new Set(lanes.length <= MAX_FEATURED_LANES ? lanes : [
    ...problems.flatMap(finding => lanes.filter(lane => blames(finding, lane))),
    ...lanes.filter(lane => lane.rank < 0 && data.rails.length <= MAX_FEATURED_LANES / 3),
].slice(0, MAX_FEATURED_LANES));

/** @param {Lane} lane */
function stripsOf(lane) {
    return featuredLanes.has(lane) ? sampledKinds(lane) : [];
}

/**
 * The steps of a strip that were sampled and lie in a span, cut to it.
 * @param {Lane} lane @param {number} kind @param {Span} span
 */
function healthSteps(lane, kind, span) {
    const step = runSpan / lane.health[kind].length;
    return lane.health[kind].flatMap((value, i) => {
        const from = Math.max(data.job.first + i * step, span.from);
        const to = Math.min(data.job.first + (i + 1) * step, span.to);
        return value === null || to <= from ? [] : [{from, to, value: value / 1000}];
    });
}

/**
 * The mean over a span, in words.
 * @param {Lane} lane @param {number} kind @param {Span} span
 */
function meanHealth(lane, kind, span) {
    const steps = healthSteps(lane, kind, span);
    const time = sum(steps.map(({from, to}) => to - from));
    return time === 0 ? 'unknown'
        : HEALTH[kind].show(sum(steps.map(({from, to, value}) => (to - from) * value)) / time);
}

/** @param {Lane} lane @param {number} at */
function describeHealth(lane, at) {
    const figures = sampledKinds(lane).map(kind =>
        `${HEALTH[kind].name} ${meanHealth(lane, kind, {from: at, to: at + 1})}`);
    return figures.length === 0 ? '' : ` Around then: ${figures.join(', ')}.`;
}

function explainStrips() {
    const kinds = [...new Set(lanes.flatMap(stripsOf))].sort();
    const hidden = lanes.some(lane => sampledKinds(lane).length > stripsOf(lane).length);
    const meanings = ['segments sent again', 'round trip', "other programs' traffic",
        'waiting for a core'];

    return (kinds.length === 0 ? '' : `Strips under a lane: ${kinds.map(kind =>
        `${meanings[kind]}, up to ${HEALTH[kind].show(healthScales[kind])}`).join('; ')}. `
            + 'The figures beside them are means over the view. '
            + (lanes.every(lane => lane.exact) ? '' : 'A lane of several shows the worst. '))
        + (hidden ? 'Not every lane has room for strips: point at it for its health.' : '');
}
