/* The timeline's view and its pinned message, and the ways in which they change. */

const MIN_VIEW_NS = 200;

/* The share of the view that is kept between a message and the edge. */
const EDGE = 0.05;

/** @type {Span} */
const wholeRun = {from: data.job.first, to: data.job.first + Math.max(runSpan, MIN_VIEW_NS)};
let view = wholeRun;
/** The view of an address that names none. */
let firstView = wholeRun;
/** @type {Arrow[]} */
let drawnArrows = [];
/** @type {Arrow | undefined} */
let pinned;
/** @type {Arrow | undefined} */
let hovered;
let paintIsDue = false;

/** The time that a pixel covers. */
function pixelTime() {
    return (view.to - view.from) / plotWidth();
}

/** @param {number} inView How many messages the page has in the view. */
function showStatus(inView) {
    const {bin, period, width, ranksPerLane, hostsPerLane} = data.timeline;
    const [from, to] = [view.from, view.to].map(at => seconds(at, pixelTime()));
    const arrowNote
        = inView > MAX_ARROWS ? '. Zoom in for arrows' : `, with ${counted(inView, 'arrow')}`;
    /** @type {(string | Node)[]} */
    const parts
        = [`Showing ${duration(view.to - view.from)}, from ${from} s to ${to} s${arrowNote}. `];

    if (ranksPerLane > 1 || hostsPerLane > 1) {
        parts.push(`Aggregated: a lane is the mean of ${counted(ranksPerLane, 'rank')}, `
            + `or of a rail on ${counted(hostsPerLane, 'host')}. `,
        make('code', '--rank'), ' chooses fewer. ');
    }
    if (period > 0) {
        parts.push(`${parts.length > 1 ? 'Also,' : 'Aggregated:'} the run is in steps of `
            + `${duration(bin)}. Single events are kept for ${duration(width)} of every `
            + `${duration(period)}, underlined in the overview. To keep every event of this view, `
            + 'make a report with ',
        make('code', `--since ${from}s --until ${to}s`), '.');
    }
    refill(byId('timeline-status'), ...parts);
}

function paintTimeline() {
    const inView = arrows.filter(arrow => overlaps(arrow, view));
    drawnArrows = inView.length > MAX_ARROWS ? [] : inView;
    paintIsDue = false;
    paintLanes(view, drawnArrows, hovered, pinned);
    paintAxis(view);
    paintOverview(wholeRun, view, pinned);
    showStatus(inView.length);
}

function repaintSoon() {
    if (!paintIsDue) {
        paintIsDue = true;
        requestAnimationFrame(paintTimeline);
    }
}

/** @param {number} from @param {number} length */
function setView(from, length) {
    length = clamp(length, MIN_VIEW_NS, wholeRun.to - wholeRun.from);
    from = clamp(from, wholeRun.from, wholeRun.to - length);
    view = {from, to: from + length};
    repaintSoon();
}

function showAll() {
    setView(wholeRun.from, Infinity);
}

/**
 * Moves the view as little as it takes to hold a span, or to lie within one that is longer.
 * @param {Span} span
 */
function keepInView({from, to}) {
    const length = view.to - view.from;
    const bounds = [from - EDGE * length, to - (1 - EDGE) * length];
    setView(clamp(view.from, Math.min(...bounds), Math.max(...bounds)), length);
}

/** @param {Span} span */
function bringIntoView(span) {
    const length = Math.max(view.to - view.from, (span.to - span.from) / (1 - 2 * EDGE));
    if (span.from < view.from || span.to > view.to) {
        setView((span.from + span.to - length) / 2, length);
    }
}

/** The pinned message, unless the reader has moved away from it. */
function pinnedInView() {
    return pinned && overlaps(pinned, view) ? pinned : undefined;
}

/** @param {number} factor @param {number} [at] The instant that stays where it is. */
function zoom(factor, at) {
    const kept = pinnedInView();
    const before = view.to - view.from;
    const length = Math.max(before / factor, MIN_VIEW_NS);
    const {from, to} = kept || view;
    const still = at === undefined ? clamp((from + to) / 2, view.from, view.to) : at;

    setView(still - (still - view.from) * length / before, length);
    if (kept) {
        keepInView(kept);
    }
}

/** @param {number} share Of the view. */
function pan(share) {
    setView(view.from + share * (view.to - view.from), view.to - view.from);
}

/** Shows a few messages for each lane, around the pinned one or near the middle of the view. */
function zoomToMessages() {
    const {period, base} = data.timeline;
    const count = clamp(12 * lanes.length, 60, Math.floor(MAX_ARROWS / 3));
    const excerptOf = (/** @type {Arrow} */ arrow) => Math.floor((arrow.from - base) / period);
    const kept = arrows.filter(arrow => inExcerpt(arrow.from));
    const next = pinnedInView() || kept.find(arrow => arrow.from >= (view.from + view.to) / 2)
        || kept.pop();

    if (next) {
        const near = arrows.filter(arrow => period === 0 || arrow === next
            || (inExcerpt(arrow.from) && excerptOf(arrow) === excerptOf(next)));
        const first = clamp(near.indexOf(next) - Math.floor(count / 2), 0, near.length - count);
        const shown = near.slice(first, first + count);
        setView(shown[0].from, Math.max(shown[shown.length - 1].to, next.to) - shown[0].from);
    }
}

/**
 * Scrolls the lanes, where there are more than the window holds.
 * @param {Lane} lane
 */
function scrollToLane(lane) {
    const box = byId('lanes-box');
    const least = lane.bottom + HOST_HEIGHT - box.clientHeight;
    box.scrollTop = clamp(box.scrollTop, least, lane.top - HOST_HEIGHT);
}

/**
 * Shows a finding's example, or else the whole run at the lanes that it blames.
 * @param {Finding} finding
 */
function showInTimeline(finding) {
    const {from, to, rank} = finding.place || {...wholeRun, rank: -1};
    const waiter = lanes.find(lane => rank >= 0 && lane.exact && lane.rank === rank);
    const lane = waiter || lanes.find(each => blames(finding, each));

    pin(undefined);
    setView(from - (to - from) / 2, 2 * (to - from));
    if (waiter) {
        byId('pointed').textContent = describeInstant(waiter, (from + to) / 2, pixelTime());
    }
    if (lane) {
        scrollToLane(lane);
    }
    goToSection('timeline');
}

function showPinned() {
    const kept = data.timeline.period > 0 ? ' kept' : '';
    byId('unpin').toggleAttribute('disabled', !pinned);
    refill(byId('pinned'), ...!pinned ? [] : [
        make('b', `Message ${number(arrows.indexOf(pinned) + 1)} of ${number(arrows.length)}`
            + `${kept}. `),
        describeArrow(pinned),
    ]);
    byId('pointed').textContent = 'Point at a lane or an arrow for its details.'
        + (pinned || arrows.length === 0 ? '' : ' Click an arrow to pin it.');
    if (pinned) {
        [pinned.target, pinned.source].forEach(scrollToLane);
    }
}

/** @param {Arrow | undefined} arrow */
function pin(arrow) {
    pinned = arrow;
    hovered = undefined;
    showPinned();
    repaintSoon();
}

/**
 * Pins the pinned message's neighbour in time, or else the first or last that begins in the view.
 * @param {number} step 1 or -1.
 */
function stepThroughArrows(step) {
    const start = pinnedInView();
    const index = start ? arrows.indexOf(start) + step
        : step > 0 ? arrows.filter(arrow => arrow.from < view.from).length
        : arrows.filter(arrow => arrow.from <= view.to).length - 1;

    pin(arrows[clamp(index, 0, arrows.length - 1)]);
    if (pinned) {
        bringIntoView(pinned);
    }
}

function showTimeline() {
    /** @type {Key[]} */
    const keys = [['outside', 'outside MPI'], ['mpi', 'in MPI'],
        ['late', 'waiting for a late rank'], ['queue', 'for a socket queue']];

    if (lanes.some(lane => lane.rank < 0)) {
        keys.push(['wire', 'rail sending'], ['gap', 'rail in a gap']);
    }
    if (lanes.some(lane => unseenSpans(lane).length > 0)) {
        keys.push(['unseen', 'not observed']);
    }
    byId('timeline-legend').append(legend(keys));
    byId('timeline-health').append(explainStrips());
    if (arrows.length > MAX_ARROWS && data.timeline.ranksPerLane === 1) {
        zoomToMessages();
    }
    firstView = view;
}
