/* The sections that are tables: ranks, calls, message sizes, and rails with their gaps. */

/** @type {Key[]} */
const TIME_KEYS = data.job.totals ? [['mpi', 'in MPI']] : [
    ['late', 'waiting for a late rank'], ['held', 'for a rank that was itself in MPI'],
    ['queue', 'for a socket queue'], ['wire', 'for the network'], ['mpi', 'other time in MPI'],
];

/** @type {Key[]} */
const RANK_KEYS = [...TIME_KEYS, ['outside', 'outside MPI'], ['unseen', 'not observed']];

/**
 * Its time in MPI, as TIME_KEYS has it.
 * @param {Timed} timed
 */
function timesOf({mpi, waits}) {
    const [sender, receiver, collective, queue, transfer, held] = waits;
    return data.job.totals ? [mpi]
        : [sender + receiver + collective, held, queue, transfer, Math.max(mpi - sum(waits), 0)];
}

/** @param {Rank} rank */
function rankBar(rank) {
    return bar(RANK_KEYS, [...timesOf(rank), observed(rank) - rank.mpi, runSpan - observed(rank)]);
}

/**
 * Those columns, unless the job kept only totals.
 * @template Row
 * @param {Column<Row>[]} columns
 */
function ofRecords(...columns) {
    return data.job.totals ? [] : columns;
}

function showRanks() {
    /** @param {(value: number) => string} show */
    const ifTimed = show => (/** @type {number} */ value, /** @type {Rank} */ rank) =>
        rank.timed ? show(value) : 'unknown';
    const lost = (/** @type {Timed} */ timed) => timesOf(timed)[0];
    /* The worst rank of each problem comes before the second of any. */
    const blamed = new Map(problems.flatMap(finding => [...finding.ranks.entries()])
        .sort((a, b) => b[0] - a[0]).map(([place, rank]) => [rank, 1 / (1 + place)]));
    const isBlamed = (/** @type {Rank} */ rank) => blamed.has(rank.rank);
    /** @type {Column<Rank>} */
    const coreColumn = {name: 'Without a core', value: rank => rank.coreWait,
        show: time => time < 0 ? 'unknown' : duration(time)};
    /** @type {Column<Rank>[]} */
    const rankColumns = [
        {name: 'Rank', value: rank => rank.rank},
        {name: 'Host', value: rank => data.hosts[rank.host]},
        {name: 'Share of the run', value: rank => rank.mpi, show: (_, rank) => rankBar(rank),
            wide: true},
        {name: 'In MPI', value: rank => rank.mpi, show: ifTimed(duration)},
        ...ofRecords({name: 'For late ranks', value: lost, show: ifTimed(duration)},
            {name: 'For queues', value: rank => timesOf(rank)[2], show: ifTimed(duration)}),
        ...data.ranks.some(rank => rank.coreWait >= 0) ? [coreColumn] : [],
        {name: 'Messages sent', value: rank => rank.messages, show: ifTimed(number)},
        {name: 'Data sent', value: rank => rank.bytes, show: ifTimed(bytes)},
    ];
    const sites = data.sites.filter(site => site.count > 0).sort((a, b) => b.mpi - a.mpi);
    /** @type {Column<Site>} */
    const placeColumn = {name: 'Site', value: site => site.site, below: site => site.function};
    /** @type {Column<Site>[]} */
    const siteColumns = [
        {name: 'Call', value: site => site.call, below: site => site.comm},
        ...sites.some(site => site.site || site.function) ? [placeColumn] : [],
        {name: 'Time of all ranks', value: site => site.mpi, wide: true, show(time, site) {
            const element = bar(TIME_KEYS, timesOf(site));
            element.style.cssText = `min-width: 2px; width: ${100 * time / sites[0].mpi}%`;
            return element;
        }},
        {name: 'In MPI', value: site => site.mpi,
            show: (time, site) => `${site.estimated ? 'about ' : ''}${duration(time)}`},
        ...ofRecords({name: 'For late ranks', value: lost, show: duration}),
        {name: 'Calls', value: site => site.count,
            show: (count, site) => (site.counted ? number(count) : 'unknown')},
    ];
    const ranks = data.ranks.length <= SHORT_TABLE ? data.ranks : [...data.ranks].sort((a, b) =>
        (blamed.get(b.rank) || 0) - (blamed.get(a.rank) || 0) || b.mpi - a.mpi);
    const whole = data.ranks.every(rank => observed(rank) === runSpan);

    byId('ranks').append(make('div.card', legend(whole ? RANK_KEYS.slice(0, -1) : RANK_KEYS),
        table(rankColumns, ranks, SHORT_TABLE, isBlamed)));
    if (sites.length > 0) {
        byId('ranks').append(make('div.card', table(siteColumns, sites, 8)));
    }
}

/** @param {number} limit A power of two. */
function binaryBytes(limit) {
    const unit = Math.min(Math.floor(Math.log2(limit) / 10), 2);
    return `${limit / 1024 ** unit} ${['B', 'KiB', 'MiB'][unit]}`;
}

function showSizes() {
    /** @type {Key[]} As phase_t. */
    const keys = [['mpi', 'In MPI'], ['queue', 'Queued'], ['wire', 'On the wire'],
        ['late', 'For the receiver']];
    /** @type {Column<SizeClass>[]} */
    const columns = [
        {name: 'Size', value: size => size.limit + Number(size.above),
            show: (_, size) => `${size.above ? '>' : '≤'} ${binaryBytes(size.limit)}`},
        {name: 'Messages', value: size => size.count, show: number},
        {name: 'Share of the mean', value: size => sum(size.phases), wide: true,
            show: (_, size) => bar(keys, size.phases)},
        ...keys.map(([, name], i) =>
            ({name, value: (/** @type {SizeClass} */ size) => size.phases[i], show: duration})),
        {name: 'Median', value: size => size.median, show: duration},
        {name: '99th percentile', value: size => size.p99, show: duration},
    ];

    for (const network of [true, false]) {
        const sizes = data.sizes.filter(size => size.network === network);
        if (sizes.length > 0) {
            byId('sizes').append(make('div.card', make('div.toolbar',
                make('h3', network ? 'Between hosts' : 'Within a host'), legend(keys)),
            table(columns, sizes)));
        }
    }
    if (data.sizes.length === 0) {
        byId('sizes').append(make('div.card', 'No message was seen at both of its ends.'));
    }
}

function showGapLengths() {
    const names = ['100 µs to 1 ms', '1 to 10 ms', '10 to 100 ms', '100 ms to 1 s', '1 s or more'];
    const idle = names.map((_, i) => sum(data.rails.map(rail => rail.idle[i])));
    /** @type {Column<number>[]} */
    const columns = [
        {name: 'Length of gap', value: i => `${i}`, show: i => names[i]},
        {name: 'Gaps', value: i => sum(data.rails.map(rail => rail.gaps[i])), show: number},
        {name: 'Share of idle time', value: i => idle[i], wide: true, show: time =>
            bar([['gap', 'these gaps'], ['outside', 'others']], [time, sum(idle) - time])},
        {name: 'Time of all rails', value: i => idle[i], show: duration},
    ];
    if (sum(idle) > 0) {
        byId('gaps').append(make('div.card', table(columns, [...names.keys()])));
    }
}

function showRailHealth() {
    const rails = data.rails.flatMap(rail => rail.health ? [{...rail, ...rail.health}] : []);
    /** @param {(value: number) => string} show */
    const ifKnown = show => (/** @type {number} */ value) => value < 0 ? 'unknown' : show(value);
    /** @type {Column<Rail & RailHealth>[]} */
    const columns = [
        {name: 'Host', value: rail => data.hosts[rail.host]},
        {name: 'Rail', value: rail => rail.name},
        {name: 'Claimed speed', value: rail => rail.speed, show: ifKnown(bitRate)},
        {name: 'Segments sent again', show: ifKnown(percent),
            value: rail => rail.segments > 0 ? rail.retransmits / rail.segments : -1},
        {name: 'Longest round trip', value: rail => rail.rtt || -1, show: ifKnown(duration)},
        {name: 'Foreign data', value: rail => rail.foreign, show: (count, rail) =>
            !rail.lacksForeign ? bytes(count) : count > 0 ? `≥ ${bytes(count)}` : 'unknown'},
        {name: 'Drops', value: rail => rail.drops, show: ifKnown(number)},
        {name: 'Errors', value: rail => rail.errors, show: ifKnown(number)},
    ];
    if (rails.length > 0) {
        byId('gaps').append(
            make('div.card', table(columns, rails, SHORT_TABLE, rail => rail.blamed)));
    }
}

function showRails() {
    /** @type {Key[]} */
    const keys = [['wire', 'sending'], ['gap', 'in gaps'],
        ['outside', 'waited on, receiving, or not observed']];
    /** @type {Column<Rail>[]} */
    const columns = [
        {name: 'Host', value: rail => data.hosts[rail.host]},
        {name: 'Rail', value: rail => rail.name},
        {name: 'Share of the run', value: rail => rail.sending, wide: true, show: (time, rail) =>
            bar(keys, [time, sum(rail.idle), Math.max(runSpan - time - sum(rail.idle), 0)])},
        {name: 'Data', value: rail => rail.data, show: bytes},
        {name: 'Control', value: rail => rail.control, show: bytes},
        {name: 'Bulk rate', value: rail => rail.rate,
            show: rate => rate > 0 ? bitRate(rate) : 'unknown'},
        {name: 'In gaps', value: rail => sum(rail.idle), show: duration},
        {name: 'Promises held', value: rail => rail.held,
            show: (held, rail) => `${number(held)} of ${number(rail.promises)}`},
    ];

    const shown = columns.filter(({name}) =>
        !data.job.totals || ['Host', 'Rail', 'Data', 'Control'].includes(name));

    byId('gaps').append(data.rails.length === 0
        ? make('div.card', 'No traffic between hosts was observed.')
        : make('div.card', data.job.totals ? '' : legend(keys),
            table(shown, data.rails, SHORT_TABLE, rail => rail.blamed)));
    showRailHealth();
    showGapLengths();
}
