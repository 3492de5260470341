/* Moves through the timeline, by pointer and by keyboard. */

const MIN_VIEW_NS = 200;

/** @type {Span} */
const wholeRun = {from: data.job.first, to: data.job.first + Math.max(runSpan, MIN_VIEW_NS)};
let view = wholeRun;
/** @type {Arrow[]} */
let drawnArrows = [];
/** @type {Arrow | undefined} */
let chosenArrow;
let paintIsDue = false;

/** @param {number} inView How many messages the page has in the view. */
function showStatus(inView) {
    const {bin, period, width, ranksPerLane, hostsPerLane} = data.timeline;
    const pixel = (view.to - view.from) / plotWidth();
    const [from, to] = [view.from, view.to].map(at => seconds(at, pixel));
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
    const inView = arrows.filter(arrow => arrow.to >= view.from && arrow.from <= view.to);
    drawnArrows = inView.length > MAX_ARROWS ? [] : inView;
    paintIsDue = false;
    paintOverview(wholeRun, view);
    paintLanes(view, drawnArrows, chosenArrow);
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

/** @param {number} factor @param {number} at The instant that stays where it is. */
function zoom(factor, at = (view.from + view.to) / 2) {
    const before = view.to - view.from;
    const length = Math.max(before / factor, MIN_VIEW_NS);
    setView(at - (at - view.from) * length / before, length);
}

/** @param {number} share Of the view. */
function pan(share) {
    setView(view.from + share * (view.to - view.from), view.to - view.from);
}

/** Shows a few messages for each lane, from as near the middle of the view as the page has any. */
function zoomToMessages() {
    const {period, base} = data.timeline;
    const count = clamp(12 * lanes.length, 60, Math.floor(MAX_ARROWS / 3));
    const excerptOf = (/** @type {Arrow} */ arrow) => Math.floor((arrow.from - base) / period);
    const kept = arrows.filter(arrow => inExcerpt(arrow.from));
    const next = kept.find(arrow => arrow.from >= (view.from + view.to) / 2) || kept.pop();

    if (next) {
        const near = arrows.filter(arrow => period === 0
            || (inExcerpt(arrow.from) && excerptOf(arrow) === excerptOf(next)));
        const first = clamp(near.indexOf(next), 0, near.length - count);
        const shown = near.slice(first, first + count);
        setView(shown[0].from, shown[shown.length - 1].to - shown[0].from);
    }
}

/** @param {Place} place */
function showPlace({from, to, rank}) {
    const lane = lanes.find(each => each.exact && each.rank === rank);
    setView(from - (to - from) / 2, 2 * (to - from));
    chosenArrow = undefined;
    byId('timeline-readout').textContent
        = lane ? describeInstant(lane, (from + to) / 2, (view.to - view.from) / plotWidth()) : '';
    byId('timeline').scrollIntoView();
    byId('lanes').focus({preventScroll: true});
}

/** @param {number} step 1 or -1. */
function stepThroughArrows(step) {
    const seen = (/** @type {Arrow} */ arrow) => arrow.to >= view.from && arrow.from <= view.to;
    const index = chosenArrow && seen(chosenArrow) ? arrows.indexOf(chosenArrow) + step
        : arrows.filter(arrow => arrow.from < view.from).length;

    chosenArrow = arrows[clamp(index, 0, arrows.length - 1)];
    if (chosenArrow) {
        const length = view.to - view.from;
        if (!seen(chosenArrow)) {
            setView(chosenArrow.from - length / 2, length);
        }
        byId('timeline-readout').textContent = describeArrow(chosenArrow);
        repaintSoon();
    }
}

/** @param {Span} span @param {MouseEvent} event */
function instantAt(span, event) {
    return span.from + (event.offsetX - GUTTER) * (span.to - span.from) / plotWidth();
}

/** @param {MouseEvent} event */
function pointAt(event) {
    const {offsetX: x, offsetY: y} = event;
    const xOf = scaleOf(view);
    const lane = lanes.find(each => each.top <= y && y < each.top + each.height);
    const arrow = drawnArrows.find(each => {
        const [x0, y0] = [xOf(each.from), middleOf(each.source)];
        const [dx, dy] = [xOf(each.to) - x0, middleOf(each.target) - y0];
        const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
        return Math.hypot(x0 + along * dx - x, y0 + along * dy - y) < 3;
    });

    if (arrow !== chosenArrow) {
        chosenArrow = arrow;
        repaintSoon();
    }
    if (arrow) {
        byId('timeline-readout').textContent = describeArrow(arrow);
    } else if (lane && x >= GUTTER) {
        byId('timeline-readout').textContent
            = describeInstant(lane, instantAt(view, event), (view.to - view.from) / plotWidth());
    }
}

function followPointer() {
    const canvas = byId('lanes');
    const overview = byId('overview');
    let grabbed = 0;
    const centre = (/** @type {PointerEvent} */ event) => {
        const length = view.to - view.from;
        if (event.buttons === 1) {
            setView(instantAt(wholeRun, event) - length / 2, length);
        }
    };

    overview.addEventListener('pointerdown', centre);
    overview.addEventListener('pointermove', centre);
    canvas.addEventListener('pointerdown', event => {
        grabbed = instantAt(view, event);
        canvas.setPointerCapture(event.pointerId);
        pointAt(event);
    });
    canvas.addEventListener('pointermove', event => {
        if (canvas.hasPointerCapture(event.pointerId)) {
            setView(view.from + grabbed - instantAt(view, event), view.to - view.from);
        } else {
            pointAt(event);
        }
    });
    canvas.addEventListener('dblclick', event => zoom(4, instantAt(view, event)));
    canvas.addEventListener('wheel', event => {
        if (event.ctrlKey || event.metaKey) {
            event.preventDefault();
            zoom(2 ** clamp(-event.deltaY / 100, -1, 1), instantAt(view, event));
        }
    }, {passive: false});
}

function showTimeline() {
    const showAll = () => setView(wholeRun.from, Infinity);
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
    byId('timeline-readout').append('Point at a lane or an arrow for its details.');
    byId('zoom-in').addEventListener('click', () => zoom(2));
    byId('zoom-out').addEventListener('click', () => zoom(0.5));
    byId('zoom-all').addEventListener('click', showAll);
    byId('zoom-messages').addEventListener('click', zoomToMessages);
    byId('zoom-messages').toggleAttribute('disabled', arrows.length === 0);
    onKeys(byId('lanes'), {
        'arrowleft': () => pan(-0.2), 'arrowright': () => pan(0.2),
        '+': () => zoom(2), '=': () => zoom(2), '-': () => zoom(0.5), '0': showAll,
        'n': () => stepThroughArrows(1), 'p': () => stepThroughArrows(-1),
    });
    followPointer();
    if (arrows.length > MAX_ARROWS && data.timeline.ranksPerLane === 1) {
        zoomToMessages();
    }
}
