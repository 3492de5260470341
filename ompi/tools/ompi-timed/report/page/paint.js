/* Draws the timeline and the overview above it. */

const GUTTER = 148;
const AXIS_HEIGHT = 24;
const HOST_HEIGHT = 22;
const OVERVIEW_HEIGHT = 34;
const LABEL_HEIGHT = 12;
const STRIP_HEIGHT = 14;

/* More arrows than this would hide the lanes. */
const MAX_ARROWS = 1000;

const laneHeight = clamp(Math.floor(640 / lanes.length), 3, 34);
const showsHosts = new Set(lanes.map(lane => lane.host)).size <= 16
    && lanes.every(lane => lane.host === lane.lastHost);

const lanesHeight = lanes.reduce((top, lane, i) => {
    lane.top = top + (showsHosts && (i === 0 || lanes[i - 1].host !== lane.host) ? HOST_HEIGHT : 0);
    const height = Math.max(laneHeight, featuredLanes.has(lane) ? 18 : 0);
    lane.height = lane.rank < 0 ? Math.min(height, 18) : height;
    lane.bottom = lane.top + lane.height + stripsOf(lane).length * STRIP_HEIGHT;
    return lane.bottom + (stripsOf(lane).length > 0 ? 3 : 0);
}, 0);

function plotWidth() {
    return Math.max(byId('lanes').clientWidth - GUTTER, 50);
}

/**
 * Returns the function from an instant to its place on the canvas.
 * @param {Span} view
 */
function scaleOf(view) {
    const perNs = plotWidth() / (view.to - view.from);
    return (/** @type {number} */ at) => GUTTER + (at - view.from) * perNs;
}

/** @param {string} back @param {string} line */
function stripes(back, line) {
    const tile = document.createElement('canvas');
    tile.width = tile.height = 6;
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));
    pen.fillStyle = colour(back);
    pen.fillRect(0, 0, 6, 6);
    pen.fillStyle = colour(line);
    for (let i = 0; i < 6; i++) {
        pen.fillRect(i, 5 - i, 1, 1);
    }
    return /** @type {CanvasPattern} */ (pen.createPattern(tile, 'repeat'));
}

function inks() {
    return {
        kinds: [colour('mpi'), colour('late'), stripes('queue', 'stripe'), colour('wire'),
            colour('gap')],
        outside: colour('outside'), text: colour('text'), quiet: colour('quiet'),
        card: colour('card'), alarm: colour('alarm'), unseen: stripes('card', 'quiet'),
        open: stripes('mpi', 'alarm'),
    };
}

/**
 * Fills each column from the bottom, as high as its share.
 * @param {CanvasRenderingContext2D} pen @param {Float32Array} shares
 * @param {number} bottom @param {number} height
 */
function paintShares(pen, shares, bottom, height) {
    const level = (/** @type {number} */ x) => Math.round(Math.min(shares[x], 1) * height * 4) / 4;
    for (let left = 0, x = 1; x <= shares.length; x++) {
        if (x === shares.length || level(x) !== level(left)) {
            pen.fillRect(GUTTER + left, bottom - level(left), x - left, level(left));
            left = x;
        }
    }
}

/**
 * The kinds that a lane shows, from back to front, each with the top of its part of the stack.
 * @param {boolean} rail @param {(kind: number) => Float32Array} shares
 * @returns {[number, Float32Array][]}
 */
function layers(rail, shares) {
    const [upper, lower] = rail ? [GAP, SENDING] : [QUEUE, LATE];
    const below = shares(lower);
    /** @type {[number, Float32Array][]} */
    const stack = [[upper, shares(upper).map((share, x) => share + below[x])], [lower, below]];
    return rail ? stack : [[CALL, shares(CALL)], ...stack];
}

/**
 * Parts calls that are wide enough to be told apart, and names those that have room.
 * @param {CanvasRenderingContext2D} pen @param {Lane} lane @param {Span} view
 * @param {ReturnType<typeof inks>} ink
 */
function paintCalls(pen, lane, view, ink) {
    const xOf = scaleOf(view);
    for (const mark of lane.marks) {
        const left = Math.max(xOf(mark.from), GUTTER);
        const room = xOf(Math.min(mark.to, view.to)) - left;
        if (mark.kind === CALL && room > 6) {
            const isOpen = mark.amount < 0;
            const name = data.sites[mark.site].call.replace('MPI_', '') + (isOpen ? ', open' : '');
            const width = pen.measureText(name).width + 6;
            if (isOpen) {
                pen.fillStyle = ink.open;
                pen.fillRect(left, lane.top, room, lane.height);
            }
            pen.fillStyle = ink.card;
            pen.fillRect(left, lane.top, 1, lane.height);
            if (width + 6 < room && lane.height >= 20) {
                pen.globalAlpha = 0.8;
                pen.fillRect(left + 3, lane.top + 3, width, 13);
                pen.globalAlpha = 1;
                pen.fillStyle = ink.text;
                pen.fillText(name, left + 6, lane.top + 10);
            }
        }
    }
}

/** @param {Span} view */
function paintAxis(view) {
    const pen = freshCanvas(byId('axis'), AXIS_HEIGHT);
    const xOf = scaleOf(view);
    const rough = Math.max((view.to - view.from) * 120 / plotWidth(), 1);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);

    pen.fillStyle = colour('quiet');
    for (let at = Math.ceil(view.from / step) * step; at < view.to; at += step) {
        const label = `${seconds(at, step)} s`;
        pen.fillRect(Math.round(xOf(at)), AXIS_HEIGHT - 14, 1, 12);
        if (xOf(at) + 4 + pen.measureText(label).width < GUTTER + plotWidth()) {
            pen.fillText(label, xOf(at) + 4, AXIS_HEIGHT - 9);
        }
    }
}

/** @param {Lane} lane */
function middleOf(lane) {
    return lane.top + lane.height / 2;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Arrow} arrow @param {(at: number) => number} xOf
 */
function paintArrow(pen, arrow, xOf) {
    const [x0, y0] = [xOf(arrow.from), middleOf(arrow.source)];
    const [x1, y1] = [xOf(arrow.to), middleOf(arrow.target)];
    const angle = Math.atan2(y1 - y0, x1 - x0);
    const head = Math.min(laneHeight, 5 + 2 * pen.lineWidth);

    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    for (const turn of [-0.4, 0.4]) {
        pen.lineTo(x1 - head * Math.cos(angle + turn), y1 - head * Math.sin(angle + turn));
    }
    pen.fill();
}

/** @param {CanvasRenderingContext2D} pen @param {ReturnType<typeof inks>} ink */
function paintNames(pen, ink) {
    let free = 0;
    for (const [i, lane] of lanes.entries()) {
        if (showsHosts && (i === 0 || lanes[i - 1].host !== lane.host)) {
            pen.font = 'bold 11px system-ui, sans-serif';
            pen.fillStyle = ink.text;
            pen.fillText(data.hosts[lane.host], 0, lane.top - 8);
            pen.font = '11px system-ui, sans-serif';
        }
        const blamed = problems.some(finding => blames(finding, lane));
        const named = lane.rank >= 0 || lane.height >= LABEL_HEIGHT;
        pen.fillStyle = blamed ? ink.alarm : ink.text;
        if (blamed) {
            pen.fillRect(GUTTER - 4, lane.top, 3, Math.max(lane.height - 2, 3));
        }
        if (featuredLanes.has(lane) || (named && middleOf(lane) >= free)) {
            const name = lane.name + (showsHosts || lane.rank >= 0 ? '' : ` on ${hostsOf(lane)}`);
            pen.fillText(blamed ? `${name} ▲` : name, 8, middleOf(lane), GUTTER - 14);
            free = middleOf(lane) + (lane.height < LABEL_HEIGHT ? 2 : 1) * LABEL_HEIGHT;
        }
    }
}

/** @param {Lane} lane @param {number} index */
function stripBottom(lane, index) {
    return lane.top + lane.height + (index + 1) * STRIP_HEIGHT - 2;
}

/** @param {CanvasRenderingContext2D} pen @param {Span} view */
function paintStripNames(pen, view) {
    pen.save();
    pen.font = '10px system-ui, sans-serif';
    pen.fillStyle = colour('quiet');
    for (const lane of featuredLanes) {
        for (const [i, kind] of stripsOf(lane).entries()) {
            pen.textAlign = 'left';
            pen.fillText(HEALTH[kind].name, 16, stripBottom(lane, i) - 5);
            pen.textAlign = 'right';
            pen.fillText(meanHealth(lane, kind, view), GUTTER - 6, stripBottom(lane, i) - 5);
        }
    }
    pen.restore();
}

/**
 * A strip is blank where nothing was sampled, and has at least its base line elsewhere.
 * @param {CanvasRenderingContext2D} pen @param {Lane} lane @param {Span} view
 * @param {ReturnType<typeof inks>} ink
 */
function paintStrips(pen, lane, view, ink) {
    const xOf = scaleOf(view);
    for (const [i, kind] of stripsOf(lane).entries()) {
        const bottom = stripBottom(lane, i);
        const full = colour(HEALTH[kind].ink);
        for (const {from, to, value} of healthSteps(lane, kind, view)) {
            const [left, right] = [from, to].map(at => Math.round(xOf(at)));
            const height = (STRIP_HEIGHT - 3) * value / healthScales[kind];
            pen.fillStyle = ink.outside;
            pen.fillRect(left, bottom - 1, right - left, 1);
            pen.fillStyle = full;
            pen.fillRect(left, bottom - height, right - left, height);
        }
    }
}

/**
 * @param {Span} view @param {Arrow[]} drawn
 * @param {Arrow | undefined} hovered @param {Arrow | undefined} pinned
 */
function paintLanes(view, drawn, hovered, pinned) {
    const pen = freshCanvas(byId('lanes'), lanesHeight + 4);
    const ink = inks();
    const xOf = scaleOf(view);
    const width = plotWidth();

    paintNames(pen, ink);
    paintStripNames(pen, view);
    pen.rect(GUTTER, 0, width, lanesHeight);
    pen.clip();
    for (const lane of lanes) {
        const height = lane.height - (lane.height >= 12 ? 2 : lane.height >= 6 ? 1 : 0);
        pen.fillStyle = ink.outside;
        pen.fillRect(GUTTER, lane.top, width, height);
        pen.fillStyle = ink.unseen;
        for (const span of unseenSpans(lane)) {
            pen.fillRect(xOf(span.from), lane.top, xOf(span.to) - xOf(span.from), height);
        }
        for (const [kind, shares] of layers(lane.rank < 0, k => sharesOf(lane, k, view, width))) {
            pen.fillStyle = ink.kinds[kind];
            paintShares(pen, shares, lane.top + height, height);
        }
        paintCalls(pen, lane, view, ink);
    }
    pen.fillStyle = pen.strokeStyle = ink.text;
    pen.globalAlpha = clamp(5 / Math.sqrt(drawn.length), 0.15, 0.7);
    drawn.forEach(arrow => paintArrow(pen, arrow, xOf));
    pen.globalAlpha = 1;
    lanes.forEach(lane => paintStrips(pen, lane, view, ink));
    /** @type {[Arrow | undefined, string, number][]} The pinned one has a rim. */
    const bold = [[hovered, ink.text, 2], [pinned, ink.card, 6], [pinned, colour('pin'), 3]];
    for (const [arrow, style, lineWidth] of bold) {
        if (arrow) {
            Object.assign(pen, {fillStyle: style, strokeStyle: style, lineWidth});
            paintArrow(pen, arrow, xOf);
        }
    }
}

/** @type {[number, Float32Array][]} The mean of all ranks, kept until the width changes. */
let overviewLayers = [];

/** @param {Span} whole @param {Span} view @param {Arrow | undefined} pinned */
function paintOverview(whole, view, pinned) {
    const pen = freshCanvas(byId('overview'), OVERVIEW_HEIGHT);
    const {base, period, width: excerpt} = data.timeline;
    const ink = inks();
    const xOf = scaleOf(whole);
    const width = plotWidth();
    const height = OVERVIEW_HEIGHT - 7;
    const ranks = lanes.filter(lane => lane.rank >= 0);

    if (overviewLayers.length === 0 || overviewLayers[0][1].length !== width) {
        overviewLayers = layers(false, kind => ranks.reduce((mean, lane) =>
            sharesOf(lane, kind, whole, width).map((share, x) => mean[x] + share / ranks.length),
        new Float32Array(width)));
    }
    pen.fillStyle = ink.quiet;
    pen.fillText('whole run', 0, height / 2);
    pen.rect(GUTTER, 0, width, OVERVIEW_HEIGHT);
    pen.clip();
    for (let at = base; period > 0 && excerpt > 0 && at < whole.to;
        at += period * Math.ceil((whole.to - base) / period / width)) {
        pen.fillRect(xOf(at), height + 3, Math.max(xOf(at + excerpt) - xOf(at), 2), 3);
    }
    pen.fillStyle = ink.outside;
    pen.fillRect(GUTTER, 0, width, height);
    for (const [kind, shares] of overviewLayers) {
        pen.fillStyle = ink.kinds[kind];
        paintShares(pen, shares, height, height);
    }
    pen.strokeStyle = ink.text;
    pen.lineWidth = 2;
    const left = xOf(view.from) + 1;
    pen.strokeRect(left, 1, Math.max(xOf(view.to) - left - 1, 4), height - 2);
    if (pinned) {
        pen.fillStyle = colour('pin');
        pen.fillRect(xOf(pinned.from) - 1, 0, 3, OVERVIEW_HEIGHT);
    }
}
