/*
 * Keeps the section, the timeline's view, its pinned message and the theme in the address:
 *
 *   #timeline&from=1.5&to=1.75&message=0-1-1600000000-1600052000&theme=dark
 *
 * Anybody can write an address, so its parts are only compared with ours or read as numbers.
 */

/* Browsers refuse a page that changes its address many times a second. */
const SETTLE_MS = 250;

const sections = [...document.querySelectorAll('section')].map(element => element.id);
let section = '';
/** 'light', 'dark', or empty for the system's. */
let theme = '';

/** What made the history's present entry, if more of the same is to amend that entry. */
let lastGesture = '';
let dueAddress = '';
let settling = 0;

/**
 * Unlike its index, this names the same message in any report of the run, and none in another's.
 * @param {Arrow} arrow
 */
function messageName({sender, receiver, from, to}) {
    return [sender, receiver, from, to].join('-');
}

function presentAddress() {
    return `#${[
        section,
        view !== firstView && `from=${seconds(view.from, 1)}&to=${seconds(view.to, 1)}`,
        pinned && `message=${messageName(pinned)}`,
        theme && `theme=${theme}`,
    ].filter(Boolean).join('&')}`;
}

/** @param {'pushState' | 'replaceState'} method @param {string} address */
function writeAddress(method, address) {
    try {
        if (address !== (location.hash || '#')) {
            history[method]('ours', '', address);
        }
    } catch (refusal) {
        /* A sandboxed frame has no address of its own, and the page works without. */
    }
}

function settleAddress() {
    clearTimeout(settling);
    if (dueAddress) {
        writeAddress('replaceState', dueAddress);
    }
    dueAddress = '';
}

/**
 * Adds the page's state to the history.
 * @param {string} gesture If it has a name, Back undoes all of a series at once.
 */
function remember(gesture = '') {
    const address = presentAddress();
    if (gesture && gesture === lastGesture) {
        dueAddress = address;
        clearTimeout(settling);
        settling = setTimeout(settleAddress, SETTLE_MS);
    } else if (address !== (dueAddress || location.hash || '#')) {
        settleAddress();
        writeAddress('pushState', address);
        lastGesture = gesture;
    }
}

/** Brings the page to the state in its address. What makes no sense for this run is left out. */
function followAddress() {
    const parts = new URLSearchParams(location.hash.slice(1));
    const [from, to] = ['from', 'to'].map(name => Math.round(1e9 * Number(parts.get(name) || NaN)));
    const message = parts.get('message');

    clearTimeout(settling);
    dueAddress = lastGesture = '';
    section = sections.find(id => parts.has(id)) || '';
    theme = ['light', 'dark'].find(name => name === parts.get('theme')) || '';
    pinned = message ? arrows.find(arrow => messageName(arrow) === message) : undefined;
    view = firstView;
    if (Number.isFinite(to - from) && from < to && overlaps({from, to}, wholeRun)) {
        setView(from, to - from);
    } else if (pinned) {
        bringIntoView(pinned);
    }
    showPinned();
    showTheme();
    /* Where the reader has been before, the browser restores the scrolling. */
    if (section && history.state === null) {
        byId(section).scrollIntoView();
    }
}

/** @param {string} id */
function goToSection(id) {
    section = id;
    remember();
    byId(id).scrollIntoView();
    byId(id).focus({preventScroll: true});
}

function keepAddress() {
    for (const link of document.querySelectorAll('nav a')) {
        const id = (link.getAttribute('href') || '').slice(1);
        byId(id).tabIndex = -1;
        link.addEventListener('click', event => {
            if (!isModified(/** @type {MouseEvent} */ (event))) {
                event.preventDefault();
                goToSection(id);
            }
        });
    }
    addEventListener('popstate', followAddress);
    addEventListener('blur', settleAddress);
    followAddress();
}
