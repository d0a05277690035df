/* What evaluate.c and macros.c, which call each other, share. */
#pragma once

#include "data/cel/machine.h"
#include "data/cel/syntax.h"

cel_value cel_walk(cel_machine *m, const cel_node *node);
cel_value cel_walk_macro(cel_machine *m, const cel_node *node);

/* Takes one more operand of && (where false decides) or of ||. An error counts only if no operand
 * decides. Returns whether this one did. */
bool cel_combine(cel_value *result, cel_value operand, bool deciding);
