/* Equality and order, and the lookups that rest on them. */
#pragma once

#include "data/cel/machine.h"

enum { CEL_UNORDERED = 2 };

/* -1, 0, 1, or CEL_UNORDERED. Numbers of different kinds have an order too. */
int cel_order(cel_value a, cel_value b);
/* A bool, or an error that it met inside. */
cel_value cel_equal(cel_machine *m, cel_value a, cel_value b);
/* The same. */
cel_value cel_list_has(cel_machine *m, const cel_list *list, cel_value item);

/* Sorts the entries of a new map. Of those with equal keys, the last stays. */
cel_value cel_finish_map(cel_machine *m, cel_map *map);
/* CEL_NOTHING when the key is not there. */
cel_value cel_map_get(cel_machine *m, const cel_map *map, cel_value key);
