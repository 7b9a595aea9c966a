#include "unit.h"

#include "report/live_table.h"

#define MB (1 << 20)
#define LINE_START "\033[2K"

/* Process N has the Nth size; 0 if it is not there. */
static char *draw(struct live_table *table, int seconds, const int64_t *sizes, size_t count,
                  struct window_size window)
{
    const struct report_settings settings = {.scale = SCALE_TO_FIT};
    struct report report = {.time = seconds * SECOND};
    struct buffer text;
    for (size_t i = 0; i < count; i++)
        if (sizes[i])
            VEC_PUSH(&report.views,
                     (struct process_view){.facts = {.pid = (pid_t)i + 1,
                                                     .comm = "\033[2J\a\a\a\xe6\x97\xa5",
                                                     .usage.anon = sizes[i]},
                                           .total.now[RESIDENT] = sizes[i]});
    live_table_draw(table, buffer_open(&text), &settings, &report, window);
    VEC_FREE(&report.views);
    return buffer_close(&text);
}

static void assert_in_order(char *text, const char *const *parts)
{
    for (const char *at = text; at && *parts; parts++)
        if (!(at = strstr(at, *parts)))
            fail_msg("%s\nis not in its place in\n%s", *parts, text);
    free(text);
}

TEST(the_fastest_growth_comes_first_and_old_growth_is_forgotten)
{
    const struct window_size window = {24, 80};
    struct live_table table = {0};
    assert_in_order(draw(&table, 0, (int64_t[]){MB, 9 * MB, 5 * MB}, 3, window),
                    (const char *[]){"2          ?", "3          ?", "1          ?", NULL});
    const int64_t later[] = {3 * MB, 8 * MB, 5 * MB, MB};
    for (int frame = 1; frame <= 12; frame++)
        assert_in_order(
            draw(&table, 5 * frame, later, 4, window),
            (const char *[]){"1    +2.0 MB", "4    +1.0 MB", "3        0 B", "2    -1.0 MB", NULL});
    assert_in_order(draw(&table, 65, later, 4, window),
                    (const char *[]){"last 60.0 s", "2        0 B", "3        0 B", NULL});
    live_table_free(&table);
}

TEST(a_frame_fits_any_window)
{
    int64_t sizes[40];
    struct live_table table = {0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = 1023LL << i;
    for (unsigned columns = 1; columns < 150; columns++) {
        struct window_size window = {1 + columns % 50, columns};
        char *text = draw(&table, 0, sizes, COUNT_OF(sizes), window);
        unsigned lines = 0;
        assert_null(strstr(text, "\033[2J"));
        assert_true(!strstr(text, "malloc") == !strstr(text, "coverage"));
        for (char *at = text; (at = strstr(at + 1, LINE_START)); lines++) {
            char *start = at + strlen(LINE_START);
            start += *start == '\033' ? strlen("\033[7m") : 0;
            assert_in_range(strcspn(start, "\033\n"), 1, columns);
        }
        assert_true(lines < window.rows);
        free(text);
    }
    live_table_free(&table);
}

SUITE(live_table, CASE(the_fastest_growth_comes_first_and_old_growth_is_forgotten),
      CASE(a_frame_fits_any_window))
