/* The matrix of senders and receivers, and its busiest pairs as a table. */

const MATRIX_MARGIN = 44;
const SCALE_HEIGHT = 36;

/* As in matrix.c. */
const MEASURES = [
    {name: 'Bytes', show: bytes},
    {name: 'Messages', show: number},
    {name: 'Time waited', show: duration},
].slice(0, data.job.totals ? 2 : 3);

let measure = 0;
let chosenCell = -1;

/** @param {number} index Of a row or a column. */
function groupName(index) {
    const first = index * data.matrix.group;
    const last = Math.min(first + data.matrix.group, data.job.ranks) - 1;
    return first === last ? `${first}` : `${first}–${last}`;
}

function cellSize() {
    return (byId('cells').clientWidth - MATRIX_MARGIN) / data.matrix.side;
}

/** @param {CanvasRenderingContext2D} pen */
function paintMatrixAxes(pen) {
    const {side, group} = data.matrix;
    const size = cellSize();
    const middle = MATRIX_MARGIN + side * size / 2;

    pen.fillStyle = colour('quiet');
    for (let i = 0; i < side; i += 2 ** Math.max(Math.ceil(Math.log2(30 / size)), 0)) {
        pen.fillText(`${i * group}`, MATRIX_MARGIN + (i + 0.5) * size, MATRIX_MARGIN - 10);
        pen.fillText(`${i * group}`, MATRIX_MARGIN - 16, MATRIX_MARGIN + (i + 0.5) * size);
    }
    pen.fillText('receiver', middle, 16);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText('sender', -middle, 6);
    pen.restore();
}

function paintMatrix() {
    const {side, measures} = data.matrix;
    const {show} = MEASURES[measure];
    const values = measures[measure];
    const width = byId('cells').clientWidth;
    const pen = freshCanvas(byId('cells'), width + SCALE_HEIGHT);
    const [wire, outside, text, card] = ['wire', 'outside', 'text', 'card'].map(colour);
    const size = cellSize();
    const inner = size > 8 ? Math.floor(size) - 1 : Math.ceil(size);
    const most = values.reduce((a, b) => Math.max(a, b), 1);
    const corner = (/** @type {number} */ i) =>
        [i % side, Math.floor(i / side)].map(place => Math.round(MATRIX_MARGIN + place * size));
    /** @type {(share: number, x: number, y: number, w: number, h: number) => void} */
    const shade = (share, x, y, w, h) => {
        pen.fillStyle = outside;
        pen.fillRect(x, y, w, h);
        pen.fillStyle = wire;
        pen.globalAlpha = share > 0 ? 0.15 + 0.85 * share : 0;
        pen.fillRect(x, y, w, h);
        pen.globalAlpha = 1;
    };

    pen.textAlign = 'center';
    paintMatrixAxes(pen);
    for (const [i, value] of values.entries()) {
        const [x, y] = corner(i);
        shade(value / most, x, y, inner, inner);
        if (value > 0 && size >= 54) {
            pen.fillStyle = value > 0.6 * most ? card : text;
            pen.fillText(show(value), x + size / 2, y + size / 2, size - 4);
        }
    }
    if (chosenCell >= 0) {
        const [x, y] = corner(chosenCell);
        pen.strokeStyle = colour('late');
        pen.lineWidth = 2;
        pen.strokeRect(x, y, inner, inner);
    }
    for (let x = MATRIX_MARGIN; x < width; x++) {
        shade((x - MATRIX_MARGIN + 1) / (width - MATRIX_MARGIN), x, width + 8, 1, 8);
    }
    pen.fillStyle = colour('quiet');
    pen.textAlign = 'left';
    pen.fillText('above 0', MATRIX_MARGIN, width + 26);
    pen.textAlign = 'right';
    pen.fillText(show(most), width, width + 26);
}

/** @param {number} row @param {number} column */
function chooseCell(row, column) {
    const {side, measures} = data.matrix;
    [row, column] = [row, column].map(place => clamp(Math.floor(place), 0, side - 1));
    if (chosenCell !== row * side + column) {
        chosenCell = row * side + column;
        const [size, messages, waited] = measures.map(values => values[chosenCell]);
        byId('matrix-readout').textContent = `${groupName(row)} → ${groupName(column)}: `
            + `${bytes(size)} in ${counted(messages, 'message')}`
            + (data.job.totals ? '.' : `, waited for ${duration(waited)}.`);
        paintMatrix();
    }
}

function showPairs() {
    const {side, group, measures} = data.matrix;
    const cells = [...measures[1].keys()].filter(i => measures[1][i] > 0)
        .sort((a, b) => measures[measure][b] - measures[measure][a]);
    /** @type {Column<number>[]} */
    const columns = [
        {name: 'Sender', value: i => Math.floor(i / side), show: groupName},
        {name: 'Receiver', value: i => i % side, show: groupName},
        ...MEASURES.map((each, k) =>
            ({...each, value: (/** @type {number} */ i) => measures[k][i]})),
    ];
    refill(byId('matrix-pairs'), table(columns, cells, 16), make('p.quiet',
        group > 1 ? `Aggregated: each row and column stands for ${group} ranks. ` : '',
        "Collectives' own messages are included."));
}

function showMatrix() {
    const {side} = data.matrix;
    const canvas = byId('cells');
    /** @param {number} down @param {number} right */
    const move = (down, right) => () => chosenCell < 0 ? chooseCell(0, 0)
        : chooseCell(Math.floor(chosenCell / side) + down, chosenCell % side + right);
    /** @param {number} index */
    const choose = index => {
        measure = index;
        buttons.forEach((each, i) => each.setAttribute('aria-pressed', `${i === index}`));
        showPairs();
        paintMatrix();
    };
    const buttons = MEASURES.map(({name}, i) => button(name, () => choose(i)));

    canvas.style.maxWidth = `${clamp(MATRIX_MARGIN + 96 * side, 240, 520)}px`;
    byId('matrix-measures').append(...buttons);
    byId('matrix-readout').append('Point at a cell, or use the arrow keys.');
    canvas.addEventListener('pointermove', event => chooseCell(
        (event.offsetY - MATRIX_MARGIN) / cellSize(),
        (event.offsetX - MATRIX_MARGIN) / cellSize()));
    canvas.addEventListener('keydown', event => {
        const action = actionOf(event, {arrowup: move(-1, 0), arrowdown: move(1, 0),
            arrowleft: move(0, -1), arrowright: move(0, 1)});
        if (action) {
            event.preventDefault();
            action();
        }
    });
    choose(0);
}
