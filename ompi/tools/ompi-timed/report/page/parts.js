/* Pieces that several sections use. The job's text only ever becomes text nodes. */

const SHORT_TABLE = 12;
const SHORT_TEXT = 16;
const MAX_BLAMED_ROWS = 64;

/**
 * @param {string} name A tag, and its classes after dots.
 * @param {...(string | Node)} children
 */
function make(name, ...children) {
    const [tag, ...classes] = name.split('.');
    const element = document.createElement(tag);
    element.classList.add(...classes);
    element.append(...children);
    return element;
}

/** @param {HTMLElement} element @param {...(string | Node)} children */
function refill(element, ...children) {
    element.textContent = '';
    element.append(...children);
}

/** @param {string} label @param {() => void} action */
function button(label, action) {
    const element = make('button', label);
    element.addEventListener('click', action);
    return element;
}

/** @param {Key[]} keys */
function legend(keys) {
    return make('ul.legend',
        ...keys.map(([colour, name]) => make('li', make(`i.${colour}`), name)));
}

/**
 * A stacked bar, which also says its parts in words.
 * @param {Key[]} keys @param {number[]} times
 */
function bar(keys, times) {
    const element = make('div.bar');
    const total = sum(times);
    const words = [];
    for (const [i, [colour, name]] of keys.entries()) {
        if (times[i] > 0) {
            const part = make(`span.${colour}`);
            part.style.width = `${100 * times[i] / total}%`;
            part.title = `${name}: ${duration(times[i])}, ${percent(times[i] / total)}`;
            words.push(part.title);
            element.append(part);
        }
    }
    element.setAttribute('role', 'img');
    element.setAttribute('aria-label', words.join('; '));
    return element;
}

/**
 * The job's text in a cell. It is broken anywhere, unless it is short.
 * @param {string} text
 */
function cellText(text, classes = '') {
    return make(`div${classes}${text.length > SHORT_TEXT ? '.long' : ''}`, text);
}

/**
 * A table that can be sorted by any column. A long one starts with its first rows.
 * @template Row
 * @param {Column<Row>[]} columns @param {Row[]} rows
 * @param {(row: Row) => boolean} isBlamed Such rows are marked, and the first stay however it is
 *     sorted.
 */
function table(columns, rows, limit = SHORT_TABLE, isBlamed = () => false) {
    const body = make('tbody');
    const kept = new Set(rows.filter(isBlamed).slice(0, MAX_BLAMED_ROWS));
    const classes = columns.map(column => column.wide ? '.wide'
        : rows.length > 0 && typeof column.value(rows[0]) === 'string' ? '.words' : '');
    const more = button(`Show all ${number(rows.length)}`, () => {
        limit = rows.length;
        fill();
    });

    /** @param {Row} row */
    function line(row) {
        const cells = columns.map(({value, show, below}, i) => make(`td${classes[i]}`,
            show ? show(+value(row), row) : cellText(`${value(row)}`),
            ...below ? [cellText(below(row), '.quiet')] : []));
        if (isBlamed(row)) {
            cells[0].title = 'To blame for a problem';
        }
        return make(isBlamed(row) ? 'tr.blamed' : 'tr', ...cells);
    }

    function fill() {
        const shown = rows.filter((row, i) => i < limit || kept.has(row));
        refill(body, ...shown.map(line));
        more.hidden = shown.length === rows.length;
    }

    /** @param {number} index */
    function sort(index) {
        const {value} = columns[index];
        const falling = heads[index].getAttribute('aria-sort') !== 'descending';
        heads.forEach(head => head.removeAttribute('aria-sort'));
        heads[index].setAttribute('aria-sort', falling ? 'descending' : 'ascending');
        rows = [...rows].sort((a, b) =>
            (Number(value(a) > value(b)) - Number(value(a) < value(b))) * (falling ? -1 : 1));
        fill();
    }

    const heads = columns.map((column, i) =>
        make(`th${classes[i]}`, button(column.name, () => sort(i))));
    fill();
    return make('div', make('div.scroll', make('table', make('thead', make('tr', ...heads)), body)),
        more);
}

/** @param {string} name One of the colours of page.css. */
function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas and gives it the screen's resolution. It is drawn on in CSS pixels.
 * @param {HTMLElement} element @param {number} height
 */
function freshCanvas(element, height) {
    const canvas = /** @type {HTMLCanvasElement} */ (element);
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = '11px system-ui, sans-serif';
    pen.textBaseline = 'middle';
    return pen;
}

/** @param {KeyboardEvent | MouseEvent} event */
function isModified(event) {
    return event.ctrlKey || event.metaKey || event.altKey;
}

/**
 * What a key does. The browser's shortcuts, and a key that was already used, do nothing.
 * @param {KeyboardEvent} event @param {Record<string, () => void>} actions By lower-case name.
 */
function actionOf(event, actions) {
    return isModified(event) || event.defaultPrevented ? undefined
        : actions[event.key.toLowerCase()];
}
