#include "scene.h"
#include "unit.h"

#include "analyze/leaks.h"

#define SLOTS 500

static const struct tally *row_of(const struct process_view *view, site_id site)
{
    VEC_EACH (row, &view->sites.rows)
        if (row->site == site)
            return row;
    fail();
    return NULL;
}

static void replace(struct scene *scene, uint64_t *slot, site_id site, uint64_t size)
{
    scene_free_block(scene, *slot);
    *slot = scene_malloc(scene, site, size);
}

static void check_ranking(uint64_t seed, ticks duration, ticks idle)
{
    struct scene *scene = scene_new((struct report_settings){.analysis.leaks = true});
    site_id start_up = scene_site(scene, "app:start_up");
    site_id churn = scene_site(scene, "app:churn");
    site_id cache = scene_site(scene, "app:cache");
    site_id queue = scene_site(scene, "app:queue");
    site_id leak = scene_site(scene, "app:leak");
    site_id buffer = scene_site(scene, "app:buffer");
    uint64_t cached[SLOTS] = {0};
    uint64_t queued[SLOTS] = {0};
    uint64_t in_flight[3] = {0};
    const uint64_t steps = 5000;
    scene_malloc(scene, start_up, 1 << 20);
    for (uint64_t i = 0; i < steps; i++) {
        scene->now = idle + i * duration / steps;
        replace(scene, &in_flight[i % 2], churn, 1 + below(&seed, 100000));
        replace(scene, &cached[i < SLOTS ? i : below(&seed, SLOTS)], cache,
                500 + below(&seed, 1000));
        replace(scene, &queued[i % SLOTS], queue, 1000);
        replace(scene, &in_flight[2], buffer, i / 2);
        if (i % 50 == 0)
            scene_malloc(scene, leak, 100);
    }
    scene->now += idle;

    struct process_view view;
    scene_view(scene, &view);
    view_sort(&view, &scene->settings.analysis);
    assert_int_equal(view.sites.rows.at[0].site, leak);
    assert_int_equal(view.sites.rows.at[1].site, buffer);
    assert_int_equal(view.sites.rows.at[1].leak.reason, LEAK_SUSPECT);
    assert_int_not_equal(view.sites.rows.at[2].leak.reason, LEAK_SUSPECT);
    assert_int_equal(row_of(&view, start_up)->leak.reason, LEAK_START_UP);
    double rate = 10000.0 * TICKS_A_SECOND / duration;
    assert_float_equal(row_of(&view, leak)->leak.bytes_a_second, rate, rate / 10);
    assert_float_equal(row_of(&view, leak)->leak.oldest_seconds, (duration + idle) / 100.0,
                       duration / 1000.0);
    view_free(&view);
    scene_free(scene);
}

TEST(steady_growth_ranks_above_churn_caches_and_start_up)
{
    for (uint64_t seed = 1; seed <= 20; seed++)
        check_ranking(seed, 700 * seed, seed % 2 ? 0 : 100000);
}

TEST(a_short_history_names_no_suspect)
{
    struct scene *scene =
        scene_new((struct report_settings){.by = BY_SITE, .analysis.leaks = true});
    scene_malloc(scene, scene_site(scene, "app:leak"), 100);
    char *text = scene_report(scene, NULL);
    assert_non_null(strstr(text, "too little heap activity"));
    free(text);
    scene_free(scene);
}

SUITE(leaks, CASE(steady_growth_ranks_above_churn_caches_and_start_up),
      CASE(a_short_history_names_no_suspect))
