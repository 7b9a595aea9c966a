#include "base/id_map.h"

#include "base/memory.h"

#include <stdlib.h>

static struct id_entry *place_of(const struct id_map *map, uint64_t key)
{
    size_t index = hash_mix(0, key);
    for (;; index++) {
        struct id_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

uint64_t id_map_get(const struct id_map *map, uint64_t key)
{
    return map->capacity ? place_of(map, key)->value : 0;
}

static void grow(struct id_map *map)
{
    struct id_map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = must_calloc(map->capacity, sizeof(*map->entries));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *place_of(map, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void id_map_put(struct id_map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    struct id_entry *entry = place_of(map, key);
    map->count += !entry->value;
    *entry = (struct id_entry){key, value};
}

void id_map_clear(struct id_map *map)
{
    free(map->entries);
    *map = (struct id_map){0};
}

uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash_mix(hash, 0);
}
