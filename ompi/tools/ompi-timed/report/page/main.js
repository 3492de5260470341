/* Builds the page, and draws it again when its colours or its width change. */

function paintAll() {
    paintTimeline();
    paintMatrix();
}

/** @param {boolean} [dark] Without it, the other theme. */
function setTheme(dark) {
    const isDark = document.documentElement.classList.toggle('dark', dark);
    byId('theme').textContent = isDark ? 'Light theme' : 'Dark theme';
    paintAll();
}

function main() {
    const prefersDark = matchMedia('(prefers-color-scheme: dark)');

    showHeader();
    showCoverage();
    showFindings();
    showRanks();
    showSizes();
    showRails();
    showHosts();
    showMatrix();
    showTimeline();
    setTheme(prefersDark.matches);
    prefersDark.addEventListener('change', () => setTheme(prefersDark.matches));
    byId('theme').addEventListener('click', () => setTheme());
    addEventListener('resize', paintAll);
}

main();
