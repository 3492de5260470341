/* The map of ranks to hosts, NUMA nodes and cores. */

/* Hosts are shown until they have this many ranks, and the rest on request. */
const FIRST_RANKS = 128;

/**
 * @template Item, Name
 * @param {Item[]} items @param {(item: Item) => Name} nameOf
 */
function grouped(items, nameOf) {
    /** @type {Map<Name, Item[]>} */
    const groups = new Map();
    for (const item of items) {
        const group = groups.get(nameOf(item)) || [];
        groups.set(nameOf(item), group);
        group.push(item);
    }
    return groups;
}

/** @param {Rank} rank */
function rankChip(rank) {
    const troubles = [
        rank.state === 'dead' || rank.state === 'unobserved' ? rank.state : '',
        rank.cut && 'cut short',
        rank.lost > 0 ? `${counted(rank.lost, 'record')} lost` : '',
    ].filter(Boolean);
    return make(troubles.length > 0 ? 'li.hole' : 'li', make('b', `rank ${rank.rank}`),
        make('span', `CPU ${rank.cpus || 'unknown'}`), ...troubles.map(text => make('span', text)),
        rankBar(rank));
}

/** @param {[number, Rank[]]} entry */
function hostCard([host, ranks]) {
    const nodes = new Map(data.rails.filter(rail => rail.host === host && rail.numa >= 0)
        .map(rail => [rail.name, ` (node ${rail.numa})`]));
    const rails = [...new Set(ranks.flatMap(rank => rank.rails.split(',')))].filter(Boolean)
        .map(name => name + (nodes.get(name) || ''));

    return make('div.card', make('h3', data.hosts[host]),
        make('p.quiet', `${counted(ranks.length, 'rank')} · rails: ${rails.join(', ') || 'none'}`),
        ...[...grouped(ranks, rank => rank.numa)].flatMap(([numa, members]) => [
            make('h4', `NUMA node ${numa || 'unknown'}`),
            make('ul.chips', ...members.map(rankChip)),
        ]));
}

function showHosts() {
    const hosts = [...grouped(data.ranks, rank => rank.host)];
    const first = clamp(Math.floor(FIRST_RANKS * hosts.length / data.ranks.length), 2, 12);
    const cards = make('div.hosts', ...hosts.slice(0, first).map(hostCard));
    const more = button(`Show all ${number(hosts.length)} hosts`, () => {
        cards.append(...hosts.slice(first).map(hostCard));
        more.hidden = true;
    });

    more.hidden = hosts.length <= first;
    byId('hosts').append(cards, more);
}
