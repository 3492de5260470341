/* Builds the page, and draws it again when its colours or its width change. */

const prefersDark = matchMedia('(prefers-color-scheme: dark)');

function paintAll() {
    paintTimeline();
    paintMatrix();
}

function isDark() {
    return theme ? theme === 'dark' : prefersDark.matches;
}

function showTheme() {
    document.documentElement.classList.toggle('dark', isDark());
    byId('theme').textContent = isDark() ? 'Light theme' : 'Dark theme';
    paintAll();
}

/** Totals have no instants, so they make no timeline, phases of messages or gaps. */
function hideRecords() {
    const [title, meaning] = byId('gaps').children;

    title.textContent = 'Rails';
    meaning.remove();
    for (const link of byId('sections').querySelectorAll('a')) {
        link.textContent = link.hash === '#gaps' ? 'Rails' : link.textContent;
        if (link.hash === '#timeline' || link.hash === '#sizes') {
            byId(link.hash.slice(1)).hidden = true;
            link.remove();
        }
    }
}

function main() {
    if (data.job.totals) {
        hideRecords();
    }
    showHeader();
    showFindings();
    showRanks();
    showSizes();
    showRails();
    showHosts();
    showMatrix();
    showTimeline();
    followControls();
    keepAddress();
    prefersDark.addEventListener('change', showTheme);
    byId('theme').addEventListener('click', () => {
        theme = isDark() ? 'light' : 'dark';
        showTheme();
        remember();
    });
    addEventListener('resize', paintAll);
}

main();
