#include "screen.h"

#include "../tool.h"
#include "header.h"
#include "waits.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    KEYS_NS = 30000000, /* How long a key may wait while rows are read. */
    FIRST_PERIOD_NS = 250000000,
    PAUSE_MS = 200,
    ESCAPE_MS = 50,
    ESCAPE = 27,
    DELETE = 127,
    PANEL_ROWS = 6,
    MAX_DEPTH = 32,
};

/* A place that Enter left, and that Escape comes back to. */
typedef struct {
    page_t page;
    int32_t opened;
    int32_t rank;
    int part;
    char filter[sizeof(((view_t *) NULL)->filter)];
} place_t;

typedef struct {
    canvas_t canvas; /* First, so that its callbacks find the rest. */
    int last_line;
    attr_t styles[STYLES];

    view_t *view;
    timed_analysis_t *run;
    sheet_t sheet;
    size_t top;
    size_t chosen;
    int page_rows;
    int32_t rank; /* The chosen row, wherever sorting takes it. If none is that, the first. */
    int part;
    place_t trail[MAX_DEPTH];
    int depth;
    bool typing;
    bool helping;
} screen_t;

static volatile sig_atomic_t quitting;

static void quit(int number)
{
    (void) number;
    quitting = 1;
}

static void put(canvas_t *canvas, style_t style, const char *text, size_t bytes)
{
    const screen_t *screen = (screen_t *) canvas;

    if (canvas->line <= screen->last_line) {
        attrset(screen->styles[style]);
        mvaddnstr(canvas->line, canvas->column, text, (int) bytes);
    }
}

static void end_line(canvas_t *canvas)
{
    (void) canvas;
}

static void choose_styles(attr_t styles[STYLES])
{
    static const short colours[STYLES] = {[STYLE_BUSY] = COLOR_CYAN,
                                          [STYLE_GOOD] = COLOR_GREEN,
                                          [STYLE_WARNING] = COLOR_YELLOW,
                                          [STYLE_ALARM] = COLOR_RED};
    const char *no_colour = getenv("NO_COLOR");

    styles[STYLE_STRONG] = styles[STYLE_ALARM] = A_BOLD;
    styles[STYLE_FAINT] = A_DIM;
    styles[STYLE_HEADING] = styles[STYLE_CHOSEN] = A_REVERSE;
    styles[STYLE_SORTED] = A_REVERSE | A_BOLD | A_UNDERLINE;
    if ((NULL != no_colour && '\0' != *no_colour) || !has_colors() || ERR == start_color()) {
        return;
    }
    const short background = ERR == use_default_colors() ? COLOR_BLACK : -1;
    for (int style = STYLE_BUSY; style <= STYLE_ALARM; style++) {
        init_pair((short) style, colours[style], background);
        styles[style] |= COLOR_PAIR(style);
    }
}

static void draw_help(canvas_t *canvas)
{
    static const char *const lines[][2] = {
        {"Up Down", "choose a row; also j, k, PgUp, PgDn, Home and End"},
        {"Enter", "open the chosen rank's peers; Esc goes back"},
        {"Left Right", "sort by another column; also < and >. r reverses the order"},
        {"/", "filter by ranks such as 0-3,8, or by part of a host, rail, call or site"},
        {"w, l", "who waits for whom; the links to other hosts"},
        {"t", "totals or rates"},
        {"q", "quit"},
        {"", ""},
        {"BYTES/s", "what the rank's sends, puts and gets moved, with MPI's headers"},
        {"MSG/s", "messages that it began on the rail"},
        {"CTRL", "the share of its fragments that are control and not data"},
        {"P50 P99", "the delay from posted to wire: median and 99th percentile"},
        {"WAITING", "bytes that it posted and that have not left the host"},
        {"UNEXP", "arrived messages that wait for a receive; MAXUX is the most seen"},
        {"GAP", "how much longer the rail is promised to be free; idle: no promise"},
        {"BUSY", "the share of the strip's time in which its bytes moved on the rail"},
        {"NOCPU", "the share of the time in which it could run and had no core"},
        {"RTT", "a link's longest round trip; RETRANS counts segments sent again"},
        {"FOREIGN", "bytes on the link's rail that are not this job's, both ways"},
        {"The strip", "dots are idle, taller bars are busier, and ? is lost records"},
    };
    for (size_t i = 0; i < sizeof(lines) / sizeof(lines[0]); i++) {
        canvas_field(canvas, STYLE_STRONG, lines[i][0], 12);
        canvas_print(canvas, STYLE_PLAIN, "%s", lines[i][1]);
        canvas_end_line(canvas);
    }
}

static void draw_keys(const screen_t *screen, canvas_t *canvas)
{
    const bool home = PAGE_RANKS == screen->view->page;
    const char *const keys[][2] = {{"q", "quit"},
                                   {"?", "help"},
                                   {"<>", "sort"},
                                   {"/", "filter"},
                                   {"w", "waits"},
                                   {"l", "links"},
                                   {"t", screen->view->totals ? "rates" : "totals"},
                                   {home ? "Enter" : "Esc", home ? "peers" : "back"}};
    const size_t count = screen->sheet.count;

    if (screen->helping) {
        canvas_print(canvas, STYLE_FAINT, "Any key goes back.");
        return;
    }
    if (count > (size_t) screen->page_rows) {
        canvas_print(canvas, STYLE_PLAIN, "%zu/%zu  ", screen->chosen + 1, count);
    }
    if (screen->typing || '\0' != *screen->view->filter) {
        canvas_print(canvas, STYLE_WARNING, "Filter: %s%s  ", screen->view->filter,
                     screen->typing ? "_" : "");
    }
    if (screen->typing) {
        canvas_print(canvas, STYLE_FAINT, "ranks such as 0-3,8, or part of a name; Enter or Esc");
    }
    for (size_t i = 0; !screen->typing && i < sizeof(keys) / sizeof(keys[0]); i++) {
        canvas_print(canvas, STYLE_STRONG, "%s", keys[i][0]);
        canvas_print(canvas, STYLE_FAINT, " %s  ", keys[i][1]);
    }
}

static void draw_table(screen_t *screen, int rows)
{
    const sheet_t *sheet = &screen->sheet;
    const size_t room = (size_t) MAX(rows, 1);

    screen->page_rows = (int) room;
    screen->chosen = 0;
    for (size_t i = 0; i < sheet->count; i++) {
        if (screen->rank == sheet->rows[i].rank && screen->part == sheet->rows[i].part) {
            screen->chosen = i;
        }
    }
    screen->top = MIN(MIN(screen->top, screen->chosen), sheet->count - MIN(sheet->count, room));
    screen->top = screen->chosen >= screen->top + room ? screen->chosen + 1 - room : screen->top;
    sheet_draw_heading(sheet, &screen->canvas);
    for (size_t i = screen->top; i < MIN(sheet->count, screen->top + room); i++) {
        sheet_draw_row(sheet, i, i == screen->chosen, &screen->canvas);
    }
}

static void draw_pages(screen_t *screen)
{
    canvas_t *canvas = &screen->canvas;
    const int room = screen->last_line - canvas->line;
    sheet_t panel;

    view_fill_panel(screen->view, screen->run, &panel);
    sheet_fit(&panel, canvas);
    const int free_rows = MAX(room - 2 - (int) screen->sheet.count, MIN(PANEL_ROWS, room / 2 - 2));
    const int panel_rows = MIN((int) panel.count, free_rows);
    draw_table(screen, room - (panel_rows > 0 ? panel_rows + 2 : 0));
    if (panel_rows > 0) {
        canvas_end_line(canvas);
        sheet_draw_heading(&panel, canvas);
    }
    for (int i = 0; i < panel_rows; i++) {
        sheet_draw_row(&panel, (size_t) i, false, canvas);
    }
    sheet_clear(&panel);
}

static void draw(screen_t *screen)
{
    canvas_t *canvas = &screen->canvas;

    canvas->width = COLS;
    canvas->line = canvas->column = 0;
    screen->last_line = LINES - 2;
    sheet_clear(&screen->sheet);
    view_fill(screen->view, screen->run, &screen->sheet);
    sheet_fit(&screen->sheet, canvas);

    erase();
    if (screen->helping) {
        draw_help(canvas);
    } else {
        header_draw(screen->view, screen->run, canvas);
        draw_pages(screen);
    }
    canvas->line = screen->last_line = LINES - 1;
    draw_keys(screen, canvas);
    refresh();
}

static void choose_row(screen_t *screen, int64_t index)
{
    if (screen->sheet.count > 0) {
        const sheet_row_t *row
            = &screen->sheet.rows[MAX(MIN(index, (int64_t) screen->sheet.count - 1), 0)];
        screen->rank = row->rank;
        screen->part = row->part;
    }
}

static void choose_first(screen_t *screen)
{
    screen->part = -1;
}

/* A column that was dropped for want of room comes back while the table is sorted by it. */
static void sort_by_next(screen_t *screen, int step)
{
    int *column = &screen->view->order[screen->view->page].column;
    column_kind_t kind;

    do {
        *column = (*column + MAX_COLUMNS + step) % MAX_COLUMNS;
        kind = screen->sheet.columns[*column].kind;
    } while (COLUMN_HIDDEN == kind || COLUMN_STRIP == kind);
    screen->view->order[screen->view->page].reverse = false;
    choose_first(screen);
}

static void go_to(screen_t *screen, page_t page, int32_t opened)
{
    view_t *view = screen->view;
    place_t *place = &screen->trail[MIN(screen->depth, MAX_DEPTH - 1)];

    screen->depth = MIN(screen->depth + 1, MAX_DEPTH);
    *place = (place_t){
        .page = view->page, .opened = view->opened, .rank = screen->rank, .part = screen->part};
    memcpy(place->filter, view->filter, sizeof(place->filter));
    view->page = page;
    view->opened = opened;
    *view->filter = '\0';
    choose_first(screen);
}

static void go_back(screen_t *screen)
{
    view_t *view = screen->view;
    const place_t first = {.page = PAGE_RANKS, .part = -1};
    const place_t *place = screen->depth > 0 ? &screen->trail[--screen->depth] : &first;

    view->page = place->page;
    view->opened = place->opened;
    memcpy(view->filter, place->filter, sizeof(view->filter));
    screen->rank = place->rank;
    screen->part = place->part;
}

static void toggle(screen_t *screen, page_t page)
{
    if (page == screen->view->page) {
        go_back(screen);
    } else {
        go_to(screen, page, screen->view->opened);
    }
}

static void open_chosen(screen_t *screen)
{
    if (screen->sheet.count > 0
        && NULL != timed_analysis_rank(screen->run, screen->sheet.rows[screen->chosen].rank)) {
        go_to(screen, PAGE_PEERS, screen->sheet.rows[screen->chosen].rank);
    }
}

static void type(screen_t *screen, int key)
{
    char *filter = screen->view->filter;
    size_t length = strlen(filter);

    if (KEY_BACKSPACE == key || DELETE == key || '\b' == key) {
        while (length > 0 && 0x80 == (filter[--length] & 0xc0)) {
        }
    } else if (' ' <= key && key <= UINT8_MAX && length + 1 < sizeof(screen->view->filter)) {
        filter[length++] = (char) key;
    }
    filter[ESCAPE == key ? 0 : length] = '\0';
    screen->typing = ESCAPE != key && '\n' != key && KEY_ENTER != key;
}

static bool move_by(screen_t *screen, int key)
{
    const int64_t all = (int64_t) screen->sheet.count;
    const struct {
        int key;
        int64_t rows;
    } moves[] = {{KEY_UP, -1},
                 {'k', -1},
                 {KEY_DOWN, 1},
                 {'j', 1},
                 {KEY_PPAGE, -screen->page_rows},
                 {KEY_NPAGE, screen->page_rows},
                 {KEY_HOME, -all},
                 {KEY_END, all}};

    for (size_t i = 0; i < sizeof(moves) / sizeof(moves[0]); i++) {
        if (key == moves[i].key) {
            choose_row(screen, (int64_t) screen->chosen + moves[i].rows);
            return true;
        }
    }
    return false;
}

static void obey(screen_t *screen, int key)
{
    view_t *view = screen->view;

    switch (key) {
    case 'q':
    case 'Q':
        quitting = 1;
        break;
    case '?':
    case 'h':
    case KEY_F(1):
        screen->helping = true;
        break;
    case '<':
    case KEY_LEFT:
        sort_by_next(screen, -1);
        break;
    case '>':
    case KEY_RIGHT:
        sort_by_next(screen, 1);
        break;
    case 'r':
        view->order[view->page].reverse ^= true;
        choose_first(screen);
        break;
    case '/':
        screen->typing = true;
        break;
    case 't':
        view->totals ^= true;
        break;
    case 'w':
        toggle(screen, PAGE_WAITS);
        break;
    case 'l':
        toggle(screen, PAGE_LINKS);
        break;
    case '\n':
    case KEY_ENTER:
        open_chosen(screen);
        break;
    case ESCAPE:
    case KEY_BACKSPACE:
        go_back(screen);
        break;
    case 'L' & 0x1f:
        clearok(curscr, TRUE);
        break;
    default:
        break;
    }
}

static void take_keys(screen_t *screen)
{
    for (int key; !quitting && ERR != (key = getch());) {
        if (KEY_RESIZE == key) {
            /* ncurses has set the new size. */
        } else if (screen->helping) {
            screen->helping = false;
        } else if (screen->typing) {
            type(screen, key);
        } else if (!move_by(screen, key)) {
            obey(screen, key);
        }
        draw(screen);
    }
}

/* Input that has ended would be ready for ever, and is not waited on. */
static void pause_for_keys(int timeout_ms)
{
    struct pollfd ends[]
        = {{.fd = STDOUT_FILENO},
           {.fd = 1 == isatty(STDIN_FILENO) ? STDIN_FILENO : -1, .events = POLLIN}};

    if (poll(ends, 2, timeout_ms) > 0 && 0 != (ends[0].revents & (POLLHUP | POLLERR))) {
        quitting = 1;
    }
}

static void show(screen_t *screen)
{
    timed_analysis_t *run = screen->run;
    int64_t due_ns = monotonic_ns() + MIN(screen->view->interval_ns, FIRST_PERIOD_NS);

    for (bool drawn = false; !quitting;) {
        const bool changes = run->live || !drawn;

        view_follow(run, MIN(KEYS_NS, due_ns - monotonic_ns()));
        if (changes && (!run->live || monotonic_ns() >= due_ns)) {
            due_ns = monotonic_ns() + screen->view->interval_ns;
            timed_analysis_refresh(run);
            draw(screen);
            drawn = true;
        }
        pause_for_keys(run->live ? 0 : PAUSE_MS);
        if (drawn) {
            take_keys(screen);
        }
    }
}

bool screen_run(view_t *view, timed_analysis_t *run, bool ascii)
{
    const struct sigaction action = {.sa_handler = quit};
    screen_t screen = {.canvas = {.clips = true, .ascii = ascii, .put = put, .end_line = end_line},
                       .view = view,
                       .run = run,
                       .part = -1};

    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (NULL == terminal) {
        return false;
    }
    const bool capable = NULL != tigetstr("cup");
    if (capable) {
        sigaction(SIGINT, &action, NULL);
        sigaction(SIGTERM, &action, NULL);
        cbreak();
        noecho();
        curs_set(0);
        keypad(stdscr, TRUE);
        nodelay(stdscr, TRUE);
        set_escdelay(ESCAPE_MS);
        choose_styles(screen.styles);
        show(&screen);
    }
    sheet_clear(&screen.sheet);
    endwin();
    delscreen(terminal);
    return capable;
}
