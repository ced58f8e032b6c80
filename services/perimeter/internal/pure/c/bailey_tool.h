/* What a pure tool is: one function, from bytes to bytes. */
#ifndef BAILEY_TOOL_H
#define BAILEY_TOOL_H

#include <stddef.h>

/*
 * Returns how many bytes it wrote to out, which has room for out_max.
 * To fail with the status N, from 1 to 123, it returns -N.
 */
long bailey_tool(const unsigned char *in, size_t in_len, unsigned char *out, size_t out_max);

#endif
