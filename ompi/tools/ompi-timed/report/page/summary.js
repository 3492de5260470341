/* The top of the page: the job, what is missing from its records, and the findings. */

function showHeader() {
    const {job} = data;
    const seen = sum(data.ranks.map(observed));
    const started = new Date(job.startMs).toLocaleString(undefined,
        {year: 'numeric', month: 'short', day: 'numeric', hour: 'numeric', minute: 'numeric'});
    const known = data.ranks.some(rank => rank.timed);
    const totals = [
        ['Length', job.last > job.first ? duration(runSpan) : 'unknown'],
        ['In MPI', seen > 0 ? percent(sum(data.ranks.map(rank => rank.mpi)) / seen) : 'unknown'],
        ['Messages', known ? number(job.messages) : 'unknown'],
        ['Data', known ? bytes(job.bytes) : 'unknown'],
        ['Between hosts', known ? bytes(job.networkBytes) : 'unknown'],
        ['Records lost', job.lossUnknown ? 'unknown' : number(job.lost)],
    ];
    const found = data.ranks.length < job.ranks ? `${number(data.ranks.length)} of ` : '';

    document.title = `${job.program} · ompi-timed report`;
    byId('title').append(job.program || 'MPI job');
    byId('subtitle').append([
        `${found}${counted(job.ranks, 'rank')} on ${counted(data.hosts.length, 'host')}`,
        started, job.slurm ? `Slurm ${job.slurm}` : `job ${job.id}`,
    ].join(' · '));
    byId('totals').append(...totals.map(([name, value]) =>
        make('div', make('dt', name), make('dd', value))));
    byId('footer').append(`Job ${job.id}, ${job.state}. Written by ompi-timed ${job.version}.`);
}

function showCoverage() {
    const holed = data.coverage.some(note => note.hole);
    if (data.coverage.length > 0) {
        byId('coverage').append(make(holed ? 'div.card.hole' : 'div.card',
            make('h3', holed ? 'This report is incomplete' : 'About these figures'),
            make('ul', ...data.coverage.map(note => make('li', note.text)))));
    }
}

/** @param {string} advice Our own text, with code between backquotes. */
function adviceItem(advice) {
    return make('li', ...advice.split('`').map((part, i) => i % 2 ? make('code', part) : part));
}

/** @param {Finding} finding */
function findingCard({problem, title, evidence, advice, place}) {
    const head = make('div.head',
        make('h3', make('span.level', problem ? '▲ Problem ' : '● Note '), title));
    if (place) {
        head.append(button('Show in timeline', () => showPlace(place)));
    }
    return make(`article.card.finding${problem ? '.problem' : ''}`, head, make('div.columns',
        make('div', make('h4', 'Evidence'), make('ul', ...evidence.map(line => make('li', line)))),
        make('div', make('h4', 'What to try'), make('ul', ...advice.map(adviceItem)))));
}

function showFindings() {
    if (!data.findings.some(finding => finding.problem)) {
        const whole = !data.coverage.some(note => note.hole);
        byId('findings').append(data.job.messages === 0
            ? make('div.card', make('h3', 'No messages were observed, so no wait can be judged.'))
            : make('div.card',
                make('h3', whole ? 'No problem found.' : 'No problem found in what was observed.'),
                make('p.quiet', 'No rank lost a tenth of the run, and 50 ms or more, to late ranks '
                    + 'or to socket queues. No rail was slow or distant, and no queue of '
                    + 'unexpected messages was long.')));
    }
    byId('findings').append(...data.findings.map(findingCard));
}
