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

function main() {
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
