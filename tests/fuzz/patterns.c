/* A pattern file. It is refused with a line and a reason, or its rules can be tried on a stack. */
#include "fuzz.h"

#include "../unit/scene.h"
#include "analyze/patterns.h"

static void try_rules(struct pattern_table *table)
{
    struct scene *scene = scene_new((struct report_settings){0});
    site_id site = scene_site(scene, "app:main;libjvm.so:Arena::grow(int);libjvm.so:os::malloc");
    struct matcher matcher = matcher_for(table, &scene->sites);
    const char *names[] = {matcher_name_mapping(&matcher, site),
                           matcher_name_blocks(&matcher, site)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK(!names[i] || *names[i]);
    scene_free(scene);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pattern_table table = {0};
    size_t line = 0;
    char *text = copy_text(data, size);
    char *problem = patterns_parse(&table, text, size, &line);
    CHECK(!problem || (*problem && line >= 1 && line <= size + 1));
    CHECK(table.sections.count <= MAX_PATTERN_SECTIONS);
    if (!problem)
        try_rules(&table);
    patterns_free(&table);
    free(problem);
    free(text);
    return 0;
}
