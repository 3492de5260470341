/* Moves through the timeline, by pointer, buttons and keyboard. */

/* In pixels: how near an arrow the pointer must be, and how far it may slip in a click. */
const REACH = 5;
const SLIP = 4;

/**
 * Makes a change to the timeline one that Back undoes.
 * @param {() => void} change @param {string} [gesture] As for remember().
 */
function undoable(change, gesture) {
    return () => {
        change();
        section = 'timeline';
        remember(gesture);
    };
}

/** @param {Span} span @param {MouseEvent} event */
function instantAt(span, event) {
    return span.from + (event.offsetX - GUTTER) * (span.to - span.from) / plotWidth();
}

/** @param {MouseEvent} event */
function arrowAt({offsetX: x, offsetY: y}) {
    const xOf = scaleOf(view);
    let [nearest, least] = [/** @type {Arrow | undefined} */ (undefined), x < GUTTER ? 0 : REACH];

    for (const arrow of drawnArrows) {
        const [x0, y0] = [xOf(arrow.from), middleOf(arrow.source)];
        const [dx, dy] = [xOf(arrow.to) - x0, middleOf(arrow.target) - y0];
        const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1);
        const distance = Math.hypot(x0 + along * dx - x, y0 + along * dy - y);
        if (distance < least) {
            [nearest, least] = [arrow, distance];
        }
    }
    return nearest;
}

/** @param {Arrow | undefined} arrow */
function hover(arrow) {
    byId('lanes').classList.toggle('on-arrow', Boolean(arrow));
    if (arrow !== hovered) {
        hovered = arrow;
        repaintSoon();
    }
}

/** @param {MouseEvent} event */
function pointAt(event) {
    const {offsetX: x, offsetY: y} = event;
    const lane = lanes.find(each => each.top <= y && y < each.bottom);
    const at = instantAt(view, event);

    hover(arrowAt(event));
    if (hovered && hovered !== pinned) {
        byId('pointed').textContent = describeArrow(hovered);
    } else if (lane && x >= GUTTER) {
        byId('pointed').textContent
            = describeInstant(lane, at, pixelTime()) + describeHealth(lane, at);
    }
}

/**
 * Follows the main button. A press that moves is a drag, and any other a click.
 * @param {HTMLElement} canvas
 * @param {(event: PointerEvent, pressedAt: number) => void} drag Gets the instant under the press.
 * @param {(event: PointerEvent) => void} click
 */
function onPress(canvas, drag, click) {
    let [pressedX, pressedAt, dragging] = [0, 0, false];

    canvas.addEventListener('pointerdown', event => {
        if (event.button === 0) {
            [pressedX, pressedAt, dragging] = [event.offsetX, instantAt(view, event), false];
            canvas.setPointerCapture(event.pointerId);
        }
    });
    canvas.addEventListener('pointermove', event => {
        if (canvas.hasPointerCapture(event.pointerId)
            && (dragging || Math.abs(event.offsetX - pressedX) > SLIP)) {
            dragging = true;
            drag(event, pressedAt);
        }
    });
    canvas.addEventListener('pointerup', event => {
        if (canvas.hasPointerCapture(event.pointerId)) {
            undoable(() => dragging ? drag(event, pressedAt) : click(event))();
        }
    });
}

function followPointer() {
    const canvas = byId('lanes');
    const centre = (/** @type {PointerEvent} */ event) =>
        setView(instantAt(wholeRun, event) - (view.to - view.from) / 2, view.to - view.from);

    onPress(byId('overview'), centre, centre);
    onPress(canvas,
        (event, pressedAt) =>
            setView(view.from + pressedAt - instantAt(view, event), view.to - view.from),
        event => {
            const arrow = arrowAt(event);
            return arrow ? pin(arrow) : pointAt(event);
        });
    canvas.addEventListener('pointermove', event => event.buttons === 0 && pointAt(event));
    canvas.addEventListener('pointerleave', () => hover(undefined));
    canvas.addEventListener('dblclick', event => undoable(() => zoom(4, instantAt(view, event)))());
    canvas.addEventListener('wheel', event => {
        if (event.ctrlKey || event.metaKey) {
            event.preventDefault();
            undoable(() => zoom(2 ** clamp(-event.deltaY / 100, -1, 1), instantAt(view, event)),
                'wheel')();
        }
    }, {passive: false});
}

function lanesAreOnScreen() {
    const {top, bottom} = byId('lanes-box').getBoundingClientRect();
    return top < innerHeight - HOST_HEIGHT && bottom > byId('sections').offsetHeight + HOST_HEIGHT;
}

/**
 * Whether the browser has a use for the left and right arrows here.
 * @param {Element | null} element
 * @returns {boolean}
 */
function scrollsSideways(element) {
    return element !== null
        && (element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0
            || scrollsSideways(element.parentElement));
}

/** @param {Record<string, () => void>} actions By the key's name in lower case. */
function followKeys(actions) {
    addEventListener('keydown', event => {
        const target = event.target instanceof HTMLElement ? event.target : document.body;
        const action = actionOf(event, actions);
        const isCharacter = event.key.length === 1;

        if (!action || target.isContentEditable || target.matches('input, select, textarea')
            || (!isCharacter && (event.shiftKey || !lanesAreOnScreen()))
            || (event.key.startsWith('Arrow') && scrollsSideways(target))) {
            return;
        }
        event.preventDefault();
        action();
        if (!lanesAreOnScreen()) {
            byId('timeline').scrollIntoView();
        }
    });
}

function followControls() {
    const unpin = undoable(() => pin(undefined));
    /** @type {Record<string, () => void>} By the id of their button. */
    const actions = {
        'zoom-in': undoable(() => zoom(2)),
        'zoom-out': undoable(() => zoom(0.5)),
        'zoom-all': undoable(showAll),
        'zoom-messages': undoable(zoomToMessages),
        'previous': undoable(() => stepThroughArrows(-1), 'step'),
        'next': undoable(() => stepThroughArrows(1), 'step'),
        unpin,
    };

    for (const [id, action] of Object.entries(actions)) {
        byId(id).addEventListener('click', action);
    }
    for (const id of ['zoom-messages', 'previous', 'next']) {
        byId(id).toggleAttribute('disabled', arrows.length === 0);
    }
    followKeys({
        'arrowleft': undoable(() => pan(-0.2), 'pan'),
        'arrowright': undoable(() => pan(0.2), 'pan'),
        '+': actions['zoom-in'], '=': actions['zoom-in'], '-': actions['zoom-out'],
        '0': actions['zoom-all'], 'n': actions.next, 'p': actions.previous,
        'escape': () => pinned && unpin(),
    });
    followPointer();
}
