#include "page.h"

#include "../tool.h"

#include <stdlib.h>
#include <string.h>

#define FILE_OF(name) ".incbin \"" REPORT_PAGE_DIR "/" name "\"\n"

#define EMBED(symbol, files)                                                                       \
    __asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection");                  \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

/* clang-format off */
EMBED(report_page_html, FILE_OF("page.html"));
EMBED(report_page_style, FILE_OF("page.css"));
EMBED(report_page_script,
      FILE_OF("data.js") FILE_OF("parts.js") FILE_OF("summary.js") FILE_OF("lanes.js")
      FILE_OF("health.js") FILE_OF("paint.js") FILE_OF("timeline.js") FILE_OF("controls.js")
      FILE_OF("matrix.js") FILE_OF("tables.js") FILE_OF("hosts.js") FILE_OF("address.js")
      FILE_OF("main.js"));
/* clang-format on */

/* Writes the page up to a mark, and returns what follows that. */
static const char *write_to(FILE *out, const char *html, const char *mark)
{
    const char *place = strstr(html, mark);

    (void) fwrite(html, 1, place - html, out);
    return place + strlen(mark);
}

/* Only a '<' can end the element that holds the data, and JSON has one only inside strings. */
static void write_data(FILE *out, const json_t *data)
{
    char *text = must(json_dumps(data, JSON_COMPACT));

    for (char *rest = text; NULL != rest;) {
        (void) fputs(strsep(&rest, "<"), out);
        (void) fputs(NULL == rest ? "" : "\\u003c", out);
    }
    free(text);
}

void page_write(FILE *out, const json_t *data)
{
    const char *html = write_to(out, report_page_html, "/* STYLE */");
    (void) fputs(report_page_style, out);
    html = write_to(out, html, "\"DATA\"");
    write_data(out, data);
    html = write_to(out, html, "/* SCRIPT */");
    (void) fputs(report_page_script, out);
    (void) fputs(html, out);
}
