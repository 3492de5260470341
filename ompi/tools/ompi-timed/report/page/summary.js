/* The top of the page: the job, its findings and efficiencies, and what its records lack. */

function showHeader() {
    const {job} = data;
    const seen = sum(data.ranks.map(observed));
    const started = new Date(job.startMs).toLocaleString(undefined,
        {year: 'numeric', month: 'short', day: 'numeric', hour: 'numeric', minute: 'numeric'});
    const known = data.ranks.some(rank => rank.timed);
    const lost = job.lossUnknown ? 'unknown' : number(job.lost);
    const totals = [
        ['Length', job.last > job.first ? duration(runSpan) : 'unknown'],
        ['In MPI', seen > 0 ? percent(sum(data.ranks.map(rank => rank.mpi)) / seen) : 'unknown'],
        ['Messages', known ? number(job.messages) : 'unknown'],
        ['Data', known ? bytes(job.bytes) : 'unknown'],
        ['Between hosts', known ? bytes(job.networkBytes) : 'unknown'],
        job.totals ? ['Level', 'profile'] : ['Records lost', lost],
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

/** @param {string} sentence Our own text, with code between backquotes. */
function withCode(sentence) {
    return sentence.split('`').map((part, i) => i % 2 ? make('code', part) : part);
}

/** @param {Finding} finding */
function findingCard(finding) {
    const {problem, title, evidence, advice, cost, place} = finding;
    const isMain = finding === problems[0];
    const level = make('span.level',
        !problem ? 'Note ' : isMain && cost > 0 ? '▲ Main cause ' : '▲ Problem ');
    const tools = make('div.controls');
    const body = make('div.columns',
        make('div', make('h4', 'Evidence'), make('ul', ...evidence.map(line => make('li', line)))),
        make('div', make('h4', 'What to try'),
            make('ul', ...advice.map(line => make('li', ...withCode(line))))));

    if (!data.job.totals && (place || (problem && lanes.some(lane => blames(finding, lane))))) {
        tools.append(button('Show in timeline', () => showInTimeline(finding)));
    }
    if (!problem) {
        body.children[0].append(tools);
        const note = make('details.card.finding', make('summary', make('h3', level, title)), body);
        /* Without a problem, the costliest note is the answer. */
        note.toggleAttribute('open', finding === data.findings[0] && cost > 0);
        return note;
    }
    const price = make('span.cost', cost === 0 || title.includes(duration(cost)) ? ''
        : `Cost ${duration(cost)}, ${percent(cost / runSpan)} of the run `);
    return make(`article.card.finding.problem${isMain ? '.main' : ''}`,
        make('div.head', level, price, tools), make('h3', title), body);
}

/** What leads the page if no problem does. */
function verdictCard() {
    const whole = !data.coverage.some(note => note.hole);
    if (data.job.totals) {
        return make('div.card.main',
            make('h3', 'No problem found in the totals, which cannot show every kind.'));
    }
    if (data.job.messages === 0) {
        return make('div.card.main',
            make('h3', 'No messages were observed, so no wait can be judged.'));
    }
    return make('div.card.main',
        make('h3', whole ? 'No problem found.' : 'No problem found in what was observed.'),
        make('p.quiet', 'No rank, link or order of calls was found to cost a tenth of the run, '
            + `and ${duration(data.job.leastCost)} or more.`,
            data.coverage.length > 0 ? ' What could not be told is listed below.' : ''));
}

/** @param {string} name @param {string} value @param {number} share @param {string} meaning */
function gauge(name, value, share, meaning) {
    const fill = make('span.wire');
    fill.style.width = `${100 * clamp(share, 0, 1)}%`;
    return make('div', make('dt', name), make('dd', value),
        make('dd.bar.outside', fill), make('dd.quiet', meaning));
}

function efficiencyCard() {
    const {parallel, balance, serialisation, transfer, measured, startStop, ideal, obstacle}
        = data.efficiency;
    /** @type {[string, number | undefined, string][]} */
    const factors = [
        ['Parallel efficiency', parallel, 'The product of the next three.'],
        ['Load balance', balance, 'Falls as work is uneven.'],
        ['Serialisation', serialisation, 'Falls as ranks wait in turn.'],
        ['Transfer', transfer, 'Falls as messages take time.'],
    ];
    const gauges = factors.map(([name, value, meaning]) =>
        gauge(name, value === undefined ? 'unknown' : percent(value), value || 0, meaning));
    const saving = ideal === undefined ? ''
        : ideal < measured ? `It would save ${percent(1 - ideal / measured)}.`
        : 'It would save nothing.';
    const unknown = parallel === undefined ? 'The efficiencies' : 'Serialisation, transfer';
    const card = make('div.card');

    if (parallel !== undefined) {
        const time = ideal === undefined ? 'unknown' : duration(ideal);
        card.append(make('dl', ...gauges,
            gauge('On an ideal network', time, (ideal || 0) / (measured || 1), saving)));
    }
    if (parallel !== undefined && startStop >= measured / 10) {
        card.append(make('p.quiet', `The efficiencies leave out ${duration(startStop)}, `
            + `${percent(startStop / measured)} of the run, in starting and ending MPI.`));
    }
    if (obstacle) {
        card.append(make('p.quiet',
            `${unknown} and the time on an ideal network are unknown: ${obstacle}.`));
    }
    card.id = 'efficiency';
    card.hidden = !card.hasChildNodes();
    return card;
}

function coverageCard() {
    const holed = data.coverage.some(note => note.hole);
    const card = make(holed ? 'div.card.hole' : 'div.card',
        make('h3', holed ? 'This report is incomplete' : 'About these figures'),
        make('ul', ...data.coverage.map(note => make('li', note.text))));
    card.id = 'coverage';
    card.hidden = data.coverage.length === 0;
    return card;
}

function showFindings() {
    const [main, ...others] = problems.map(findingCard);
    const notes = data.findings.filter(finding => !finding.problem).map(findingCard);
    const rest = [...others, efficiencyCard(), ...notes];

    /* A hole in the records bears on every finding, so it comes right after the first. */
    rest.splice(data.coverage.some(note => note.hole) ? 0 : rest.length, 0, coverageCard());
    byId('findings').append(main || verdictCard(), ...rest);
}
