/* ompi-timed whatif */
#include "report/prose.h"
#include "source.h"
#include "text.h"
#include "tool.h"
#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct {
    source_t source;
    bool json;
    timed_network_t network;
    moment_t since;
    moment_t until;
} request_t;

static void parse_bandwidth(char *text, timed_network_t *network)
{
    const double factor = value_factor("--bandwidth", text);

    network->rate_factor = factor > 0 ? factor : 1;
    network->rate = factor > 0 ? 0 : value_line_rate("--bandwidth", text);
}

static void parse_latency(char *text, timed_network_t *network)
{
    const double factor = value_factor("--latency", text);

    text = value_name("--latency", text);
    const bool adds = '+' == *text;
    network->latency_factor = factor > 0 ? factor : adds;
    network->latency_ns = factor > 0 ? 0 : (double) value_duration_ns("--latency", text + adds);
}

static void parse(int argc, char **argv, request_t *request)
{
    static const char *const formats[] = {"text", "json", NULL};
    static const struct option options[] = {
        {"bandwidth", required_argument, NULL, 'b'},
        {"latency", required_argument, NULL, 'l'},
        {"format", required_argument, NULL, 'F'},
        {"quiet", no_argument, NULL, 'q'},
        {"since", required_argument, NULL, 's'},
        {"until", required_argument, NULL, 'u'},
        SOURCE_OPTIONS,
        HELP_OPTION,
        {0},
    };
    for (int option;
         0 < (option = source_next_option(&request->source, argc, argv, "", options));) {
        if ('b' == option) {
            parse_bandwidth(optarg, &request->network);
        } else if ('l' == option) {
            parse_latency(optarg, &request->network);
        } else if ('F' == option) {
            request->json = 1 == value_word("--format", optarg, formats);
        } else if ('q' == option) {
            be_quiet();
        } else if ('s' == option) {
            request->since = value_moment("--since", optarg);
        } else {
            request->until = value_moment("--until", optarg);
        }
    }
    moments_check(request->since, request->until);
}

/* Rates are in bits a second here, as on the command line. */
static json_t *json_rate(double bytes_per_ns)
{
    return bytes_per_ns > 0 ? json_integer(llround(fmin(8e9 * bytes_per_ns, 1e18))) : json_null();
}

static json_t *json_ns(double ns)
{
    return ns > 0 ? json_integer(llround(fmin(ns, 1e18))) : json_null();
}

static void write_json(const timed_efficiency_t *measured, const timed_prediction_t *answer)
{
    json_t *tolerances = json_array();
    json_t *doubts = json_array();

    for (int i = 0; i < TIMED_TOLERANCES; i++) {
        const int64_t added_ns = answer->tolerances[i].added_ns;
        json_array_append_new(
            tolerances, json_pack("{si so}", "percent", answer->tolerances[i].percent, "added_ns",
                                  added_ns < 0 ? json_null() : json_integer(added_ns)));
    }
    for (size_t i = 0; i < answer->doubt_count; i++) {
        json_array_append_new(doubts, prose_sentence(&answer->doubts[i]));
    }
    json_t *whole = must(json_pack(
        "{sI sI sI sI sI sI sI s{so so sI so so} so so}", "measured_ns",
        (json_int_t) measured->measured_ns, "predicted_ns", (json_int_t) answer->predicted_ns,
        "low_ns", (json_int_t) answer->low_ns, "high_ns", (json_int_t) answer->high_ns,
        "replayed_ns", (json_int_t) answer->replayed_ns, "ideal_ns",
        (json_int_t) measured->ideal_ns, "start_stop_ns", (json_int_t) measured->start_stop_ns,
        "measured_network", "slowest_bit_s", json_rate(answer->slowest_rate), "fastest_bit_s",
        json_rate(answer->fastest_rate), "burst_bytes", (json_int_t) answer->burst_bytes,
        "latency_ns", json_ns(answer->measured_latency_ns), "core_bit_s",
        json_rate(answer->core_rate), "latency_tolerance", tolerances, "doubts", doubts));
    (void) json_dumpf(whole, stdout, JSON_INDENT(2));
    (void) fputc('\n', stdout);
    json_decref(whole);
}

/* Hosts whose rates are within a tenth of each other have one. */
static figure_t rates(const timed_prediction_t *answer, double factor)
{
    const double slowest = factor * answer->slowest_rate;
    const double fastest = factor * answer->fastest_rate;

    return 0 == slowest ? figure_of("unknown")
           : fastest < 1.1 * slowest
               ? prose_rate((slowest + fastest) / 2)
               : figure_of("%s to %s", prose_rate(slowest).text, prose_rate(fastest).text);
}

static figure_t latency(const timed_prediction_t *answer, double ns)
{
    return answer->measured_latency_ns > 0 ? prose_duration(ns)
           : ns > 0                        ? figure_of("%s more", prose_duration(ns).text)
                                           : figure_of("unknown");
}

static void add_row(text_table_t *table, const char *name, figure_t rate, figure_t delay,
                    int64_t run_ns)
{
    text_cell(table, "%s", name);
    text_cell(table, "%s", rate.text);
    text_cell(table, "%s", delay.text);
    text_cell(table, "%s", prose_duration((double) run_ns).text);
}

static void write_tolerances(text_t *text, const timed_prediction_t *answer)
{
    const char *but = answer->has_unseen_waits ? ", but its other waits may grow too" : "";
    char *list = text_of("%s", "");
    int count = 0;

    for (; count < TIMED_TOLERANCES && answer->tolerances[count].added_ns >= 0; count++) {
        char *longer = text_of("%s%s%d %% at +%s", list, 0 == count ? "" : ", ",
                               answer->tolerances[count].percent,
                               prose_duration((double) answer->tolerances[count].added_ns).text);
        free(list);
        list = longer;
    }
    if (0 == count) {
        text_item(text, "Latency:  ", "even %s more would lengthen the run by under %d %%%s.",
                  prose_duration((double) answer->most_added_ns).text,
                  answer->tolerances[0].percent, but);
    } else {
        text_item(text, "Latency:  ", "the measured run grows by %s%s.", list, but);
    }
    free(list);
}

static void write_text(const timed_network_t *asked, const timed_efficiency_t *measured,
                       const timed_prediction_t *answer)
{
    const bool changes = asked->rate > 0 || 1 != asked->rate_factor || asked->latency_ns > 0
                         || 1 != asked->latency_factor;
    const double run_ns = (double) measured->measured_ns;
    const double change_ns = (double) (answer->predicted_ns - measured->measured_ns);
    text_t text = text_begin(stdout);
    text_table_t table = {.columns = 4, .names = 1};

    if (!answer->uses_network) {
        text_lead(&text, "No message went between hosts, so no network would change the run's %s.",
                  prose_duration(run_ns).text);
        return;
    }
    if (changes && fabs(change_ns) < run_ns / 200) {
        text_lead(&text, "On that network the run would still take %s.",
                  prose_duration((double) answer->predicted_ns).text);
    } else if (changes) {
        text_lead(&text, "On that network the run would take %s instead of %s, %s %s.",
                  prose_duration((double) answer->predicted_ns).text, prose_duration(run_ns).text,
                  prose_percent(fabs(change_ns), run_ns).text, change_ns > 0 ? "more" : "less");
    } else {
        text_lead(&text,
                  answer->has_unseen_waits ? "Faster messages could save %s of the run's %s, and a "
                                             "network may also shorten its other waits."
                                           : "No network could save more than %s of the run's %s.",
                  prose_percent(run_ns - (double) measured->ideal_ns, run_ns).text,
                  prose_duration(run_ns).text);
    }
    text_skip(&text);
    for (const char *const *heading
         = (const char *const[]){"Network", "Bandwidth", "Latency", "Run", NULL};
         NULL != *heading; heading++) {
        text_cell(&table, "%s", *heading);
    }
    add_row(&table, "measured", rates(answer, 1), latency(answer, answer->measured_latency_ns),
            measured->measured_ns);
    if (changes) {
        add_row(&table, "what if",
                asked->rate > 0 ? prose_rate(asked->rate) : rates(answer, asked->rate_factor),
                latency(answer, answer->latency_ns), answer->predicted_ns);
    }
    add_row(&table, "ideal", figure_of("unlimited"), figure_of("none"), measured->ideal_ns);
    text_table(&text, &table);
    text_skip(&text);
    if (changes) {
        text_item(&text,
                  "How sure: ", "expect %s to %s. A replay on the measured network gives %s.",
                  prose_duration((double) answer->low_ns).text,
                  prose_duration((double) answer->high_ns).text,
                  prose_duration((double) answer->replayed_ns).text);
    }
    for (size_t i = 0; i < answer->doubt_count; i++) {
        json_t *sentence = prose_sentence(&answer->doubts[i]);
        text_item(&text, "Doubt:    ", "%s", json_string_value(sentence));
        json_decref(sentence);
    }
    write_tolerances(&text, answer);
    if (answer->burst_bytes > 0) {
        text_item(&text, "Kept:     ", "the %s that a rested link lets pass at once.",
                  prose_bytes(answer->burst_bytes).text);
    }
    const double rate = asked->rate > 0 ? asked->rate : asked->rate_factor * answer->fastest_rate;
    if (answer->core_rate > 0 && 2 * rate > answer->core_rate) {
        text_item(&text, "Kept:     ", "a rank copies at most %s, sent and received together.",
                  prose_rate(answer->core_rate).text);
    }
    if (measured->start_stop_ns >= measured->measured_ns / 100) {
        text_item(&text, "Kept:     ", "the %s of MPI's start and end.",
                  prose_duration((double) measured->start_stop_ns).text);
    }
}

static bool is_whole(const timed_analysis_t *run)
{
    if (0 != run->error) {
        say("cannot read %s.", source_error(run));
    } else if (run->windowed && run->first_ns == run->last_ns) {
        say(EMPTY_WINDOW);
        return false;
    }
    return 0 == run->error;
}

static int refuse_to_predict(const char *obstacle)
{
    say("cannot predict this run: %s.", obstacle);
    return EXIT_FAILURE;
}

static int predict(request_t *request, const timed_analysis_t *measured)
{
    timed_reader_t *reader
        = source_new_reader(TABLE_BIT(TIMED_TABLE_CALLS) | TABLE_BIT(TIMED_TABLE_MESSAGES));
    int status;

    /* A job that is still running has gone on since, and another may have started. */
    request->source.job = measured->job.id;
    (void) timed_reader_set_names(reader, false);
    if (source_open(&request->source, reader, &status)) {
        const timed_analysis_options_t options
            = {.since_ns = measured->since_ns,
               .until_ns = MIN(measured->until_ns, measured->last_ns),
               .measured = measured,
               .network = request->network};
        timed_analysis_t *run = source_analyse(reader, &options);

        source_read_all(run);
        const timed_prediction_t *answer = timed_analysis_prediction(run);
        status = !is_whole(run)   ? EXIT_FAILURE
                 : !answer->known ? refuse_to_predict(answer->obstacle)
                                  : EXIT_SUCCESS;
        if (EXIT_SUCCESS == status && request->json) {
            write_json(&measured->efficiency, answer);
        } else if (EXIT_SUCCESS == status) {
            write_text(&request->network, &measured->efficiency, answer);
        }
        timed_analysis_close(run);
    }
    timed_reader_free(reader);
    return status;
}

static int run_command(int argc, char **argv)
{
    request_t request = {.source = source_default(),
                         .network = {.rate_factor = 1, .latency_factor = 1},
                         .until.ns = INT64_MAX};
    int status;

    parse(argc, argv, &request);
    timed_reader_t *reader = source_new_reader(ALL_TABLES & ~TABLE_BIT(TIMED_TABLE_RANKS));
    const bool is_open = source_open(&request.source, reader, &status);
    if (is_open && source_missing(reader).profiled.count > 0) {
        status = refuse_to_predict("btl_timed_level=profile keeps no messages to replay. Run the "
                                   "job with '--mca btl_timed_level messages'");
    } else if (is_open) {
        const int64_t start_ns = timed_reader_job(reader)->start_ns;
        const timed_analysis_options_t options
            = {.parts = TIMED_ANALYSIS_CAUSES | TIMED_ANALYSIS_NETWORK,
               .since_ns = moment_instant(request.since, start_ns),
               .until_ns = moment_instant(request.until, start_ns)};
        timed_analysis_t *run = source_analyse(reader, &options);

        (void) source_explain_silence(reader, NEEDS_RECORDS | NEEDS_CALLS);
        source_read_all(run);
        source_report_loss(reader);
        status = !is_whole(run)              ? EXIT_FAILURE
                 : !run->efficiency.replayed ? refuse_to_predict(run->efficiency.obstacle)
                                             : predict(&request, run);
        timed_analysis_close(run);
    }
    source_close(reader);
    return status;
}

const command_t whatif_command = {
    .name = "whatif",
    .summary = "predict a run's time on another network",
    .help = "Usage: ompi-timed whatif [OPTION...] [SOURCE...]\n"
            "Replays a run on another network between its hosts. It predicts the run's time,\n"
            "says how sure that is, and shows how much added latency the job tolerates.\n"
            "What no option changes stays as it was measured.\n\n"
            "  --bandwidth RATE  each rail's line rate, such as 25gbit, or a factor: 3x\n"
            "  --latency TIME   the one-way latency, such as 5us; what to add to it, such as\n"
            "                   +50us; or a factor: 0.5x\n"
            "  --format FORMAT  text (the default) or json\n" SOURCE_HELP
            "  --since TIME     cover only the run from then on: a duration from the job's\n"
            "                   start, such as 1.5s, or an instant from a table\n"
            "  --until TIME     cover only the run until then\n"
            "  --quiet          say only what is missing or wrong\n"
            "\nExamples:\n"
            "  ompi-timed whatif run1 --bandwidth 25gbit\n"
            "  ompi-timed whatif run1 --latency +50us --format json | jq .predicted_ns\n",
    .run = run_command,
};
