#include "base/text.h"
#include "report/formats.h"

#include <json-c/json.h>

struct json_object *json_of_text(const char *text)
{
    char *valid = text_quotable(text);
    struct json_object *string = must_have(json_object_new_string(valid));
    free(valid);
    return string;
}

static struct json_object *json_of_cell(const struct cell *cell)
{
    switch (cell->type) {
    case CELL_UNKNOWN:
        return NULL;
    case CELL_NUMBER:
        return must_have(json_object_new_int64(cell->number));
    case CELL_DECIMAL:
        return must_have(json_object_new_double_s(strtod(cell->text, NULL), cell->text));
    default:
        return json_of_text(cell->text);
    }
}

struct json_object *json_of_row(const struct row *row)
{
    struct json_object *object = must_have(json_object_new_object());
    for (size_t i = 0; i < row->count; i++)
        json_object_object_add_ex(object, row->cells[i].name, json_of_cell(&row->cells[i]),
                                  JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_ADD_CONSTANT_KEY);
    return object;
}

const char *json_serialize(struct json_object *object)
{
    return must_have(
        (void *)json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE));
}

static void write_row(void *out, const struct row *row)
{
    struct json_object *object = json_of_row(row);
    fprintf(out, "%s\n", json_serialize(object));
    json_object_put(object);
}

void json_write(FILE *out, const struct report_settings *settings, const struct report *report)
{
    rows_of_report(settings, report, write_row, out);
}
