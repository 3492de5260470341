/* What the timeline holds: its lanes, their marks and bins, and the arrows between them. */

/* As timed_mark_kind_t. */
const [CALL, LATE, QUEUE, SENDING, GAP] = [0, 1, 2, 3, 4];
const PROTOCOLS = ['protocol not shown', 'eager', 'rndv', 'put', 'get', 'self'];

/**
 * Undoes describe_events() of data.c.
 * @template Event
 * @param {number[]} list @param {number} fields
 * @param {(span: Span, fields: number[]) => Event} build
 */
function unpack(list, fields, build) {
    const events = [];
    for (let i = 0, from = data.timeline.base; i < list.length; i += 2 + fields) {
        from += list[i];
        events.push(build({from, to: from + list[i + 1]}, list.slice(i + 2, i + 2 + fields)));
    }
    return events;
}

/** @type {Lane[]} */
const lanesByIndex = data.timeline.lanes.map((lane, index) => ({
    ...lane, index, marks: [], top: 0, height: 0, bottom: 0,
    exact: (lane.rank < 0 ? data.timeline.hostsPerLane : data.timeline.ranksPerLane) === 1,
}));

/* A host's rails come after its ranks. */
const lanes = [...lanesByIndex].sort((a, b) =>
    (a.rank < 0 ? a.lastHost + 0.5 : a.host) - (b.rank < 0 ? b.lastHost + 0.5 : b.host)
    || (a.rank < 0 ? a.name.localeCompare(b.name) : 0));

unpack(data.timeline.marks, 5, (span, [lane, kind, site, peer, amount]) =>
    lanesByIndex[lane].marks.push({...span, kind, site, peer, amount}));

/** @type {Arrow[]} */
const arrows = unpack(data.timeline.arrows, 11, (span, fields) => {
    const [source, target, sender, receiver, site, tag, bytes, protocol, wire, asked, delivered]
        = fields;
    return {...span, source: lanesByIndex[source], target: lanesByIndex[target], sender, receiver,
        site, tag, bytes, protocol, wire, asked, delivered: delivered === 1};
});

/**
 * Whether the page has every event at this instant.
 * @param {number} at
 */
function inExcerpt(at) {
    const {base, period, width} = data.timeline;
    return period === 0 || (at - base) % period < width;
}

/**
 * Adds a span's share to each of the columns that it covers.
 * @param {Float32Array} columns @param {number} left @param {number} right @param {number} share
 */
function cover(columns, left, right, share) {
    for (let x = Math.max(Math.floor(left), 0); x < Math.min(right, columns.length); x++) {
        columns[x] += share * (Math.min(right, x + 1) - Math.max(left, x));
    }
}

/**
 * How much of each column of pixels a kind of mark fills: from the marks themselves where the page
 * has them and the bins are too coarse, and else from the bins.
 * @param {Lane} lane @param {number} kind @param {Span} view @param {number} width
 */
function sharesOf(lane, kind, view, width) {
    const {base, bin} = data.timeline;
    const pixel = (view.to - view.from) / width;
    const levels = lane.levels[kind];
    const binned = new Float32Array(width);
    const marked = new Float32Array(width);

    const end = Math.min((view.to - base) / bin, levels.length);
    for (let i = Math.max(Math.floor((view.from - base) / bin), 0); i < end; i++) {
        const left = (base + i * bin - view.from) / pixel;
        cover(binned, left, left + bin / pixel, (levels.charCodeAt(i) - 63) / 63);
    }
    if (!lane.exact || pixel >= bin) {
        return binned;
    }
    for (const mark of lane.marks) {
        if (mark.kind === kind && mark.to > view.from && mark.from < view.to) {
            cover(marked, (mark.from - view.from) / pixel, (mark.to - view.from) / pixel, 1);
        }
    }
    return marked.map((share, x) => inExcerpt(view.from + (x + 0.5) * pixel) ? share : binned[x]);
}

/** @param {Lane} lane */
function hostsOf({host, lastHost}) {
    return data.hosts[host] + (lastHost === host ? '' : ` to ${data.hosts[lastHost]}`);
}

/** @param {Finding} finding @param {Lane} lane */
function blames(finding, lane) {
    return finding.lanes.includes(lane.index);
}

/** @param {Arrow} arrow */
function describeArrow(arrow) {
    const steps = [`issued at ${seconds(arrow.from, 1000)} s`];
    if (arrow.wire !== null) {
        steps.push(`on the wire after ${duration(arrow.wire)}`);
    }
    steps.push(`${arrow.delivered ? 'delivered' : 'arrived'} after `
        + duration(arrow.to - arrow.from));
    const asked = arrow.asked === null ? 'No receive was seen.'
        : `Its receive was called ${duration(Math.abs(arrow.asked))} `
            + `${arrow.asked < 0 ? 'before' : 'after'} the send.`;
    const tag = arrow.tag === null ? "MPI's own message" : `tag ${arrow.tag}`;
    return `Rank ${arrow.sender} → ${arrow.receiver}: ${bytes(arrow.bytes)} by `
        + `${siteName(arrow.site)}, ${tag}, ${PROTOCOLS[arrow.protocol]}; `
        + `${steps.join(', ')}. ${asked}`;
}

/** @param {Mark} mark */
function describeMark({kind, from, to, site, peer, amount}) {
    const length = duration(to - from);
    switch (kind) {
    case CALL:
        return `${length} in ${siteName(site)}${peer < 0 ? '' : `, peer ${peer}`}`
            + (amount > 0 ? `, ${bytes(amount)}` : amount < 0 ? ', and still open at the end' : '');
    case LATE:
        return `${length} waiting for rank ${peer}, which was late`;
    case QUEUE:
        return `${length} waiting for ${bytes(amount)} in a socket queue`;
    case SENDING:
        return `${length} sending ${bytes(amount)}`;
    default:
        return `a gap of ${length}, with ${amount > 0 ? duration(amount) : 'nothing'} promised`;
    }
}

/**
 * The parts of the run that a lane's records do not cover.
 * @param {Lane} lane
 * @returns {Span[]}
 */
function unseenSpans(lane) {
    const {first, last} = data.job;
    const rank = lane.exact ? rankByNumber.get(lane.rank) : undefined;
    if (!rank) {
        return [];
    }
    return [{from: first, to: rank.timed ? first + rank.blind : last},
        {from: last - rank.tail, to: last}].filter(span => span.to > span.from);
}

/** @param {Lane} lane @param {number} at @param {number} pixel The time that one covers. */
function describeInstant(lane, at, pixel) {
    const {base, bin} = data.timeline;
    const start = `${lane.name} on ${hostsOf(lane)} at ${seconds(at, pixel)} s: `;
    const holds = (/** @type {Span} */ span) => span.from <= at && at <= span.to;

    if (unseenSpans(lane).some(holds)) {
        return `${start}not observed.`;
    }
    const marks = lane.marks.filter(holds);
    if (lane.exact && inExcerpt(at) && (pixel < bin || marks.some(m => m.to - m.from > pixel))) {
        return start + (marks.map(describeMark).join('; ')
            || (lane.rank < 0 ? 'neither sending nor in a gap' : 'outside MPI')) + '.';
    }
    const level = (/** @type {number} */ kind) =>
        percent(((lane.levels[kind].charCodeAt((at - base) / bin) || 63) - 63) / 63);
    return `${start}of ${duration(bin)}, ` + (lane.rank < 0
        ? `${level(SENDING)} sending and ${level(GAP)} in gaps.`
        : `${level(CALL)} in MPI, ${level(LATE)} for late ranks, ${level(QUEUE)} for queues.`);
}
