#include "base/text.h"
#include "report/formats.h"

#include <errno.h>
#include <json-c/json.h>

static void must_succeed(int result)
{
    if (result < 0)
        must_have(NULL);
}

struct json_object *json_put(struct json_object *object, const char *name,
                             struct json_object *value)
{
    must_succeed(json_object_object_add(object, name, must_have(value)));
    return value;
}

void json_put_null(struct json_object *object, const char *name)
{
    must_succeed(json_object_object_add(object, name, NULL));
}

struct json_object *json_append(struct json_object *array, struct json_object *value)
{
    must_succeed(json_object_array_add(array, must_have(value)));
    return value;
}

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
        must_succeed(json_object_object_add_ex(
            object, row->cells[i].name, json_of_cell(&row->cells[i]),
            JSON_C_OBJECT_ADD_KEY_IS_NEW | JSON_C_OBJECT_ADD_CONSTANT_KEY));
    return object;
}

/* json-c leaves out what it finds no memory for, and only errno tells. */
const char *json_serialize(struct json_object *object)
{
    errno = 0;
    const char *text = json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);
    must_not_have_run_out();
    return must_have((void *)text);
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
